"""Kernels that read the input where it lies, and make whole rows of the result in one pass."""
