"""How window kernels see their arrays, their windows and their missing cells."""
