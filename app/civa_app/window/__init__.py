"""The window. Panels follow one model and never call each other, and nothing here imports JAX."""
