"""Figures, tables, videos and reports. Needs no display, no JAX and no simulator."""
