"""Data that ships with CIVA: victims, their fits, sample recordings and study presets."""
