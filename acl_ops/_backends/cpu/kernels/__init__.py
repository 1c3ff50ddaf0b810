"""Row kernels, compiled once for each instruction set. They know nothing of arrays."""
