"""How numba kernels are compiled, and the vector arithmetic that they share."""
