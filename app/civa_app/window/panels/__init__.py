"""The views of the model."""
