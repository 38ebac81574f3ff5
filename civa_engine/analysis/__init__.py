"""Metrics, decision shifts, detectors and statistics. Needs neither JAX nor a simulator."""
