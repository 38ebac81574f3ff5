"""The HDF5 recording of an episode. Needs neither JAX nor a simulator."""
