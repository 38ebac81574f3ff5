"""A user's own agent, in JAX or PyTorch."""
