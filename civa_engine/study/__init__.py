"""Many episodes: the grid, its folder, and the executors that play it."""
