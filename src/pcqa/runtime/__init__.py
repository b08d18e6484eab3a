"""Process-level services: compiled kernels, threads, resource limits, files and progress."""
