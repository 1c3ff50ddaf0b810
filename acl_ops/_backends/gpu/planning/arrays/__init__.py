"""The two forms in which window kernels see an array: as planes, or as volumes."""
