"""Small networks and PPO, shared by the teachers and the PA-AD director."""
