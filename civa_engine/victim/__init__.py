"""DreamerV3, and readers for victims on disk."""
