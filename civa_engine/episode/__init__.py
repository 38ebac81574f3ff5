"""The one episode loop, and the ways to drive it: recording, fitting, branching, replaying."""
