"""DreamerV3: both families of networks, their CPU kernels, and the formats of checkpoints."""
