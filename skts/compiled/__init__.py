"""What the numba kernels share: their compilation, vector arithmetic and the optimiser."""
