"""The memory layout and the kernels of `neighbours.KDTree`."""
