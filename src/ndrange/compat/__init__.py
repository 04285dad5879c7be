"""Other projects' interfaces, on ndrange. `cuda` is the `numba.cuda` dialect."""
