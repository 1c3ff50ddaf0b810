"""Untyped code that walks arrays tile by tile and calls the kernels. Compiled once."""
