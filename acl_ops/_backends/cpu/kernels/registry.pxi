# A module's table of kernels, which ../isa.py reads: their addresses by family, then by name.
KERNELS = {}


cdef register(str family, str kernel, str variant, size_t address):
    """Enter one specialisation of a fused kernel. A call costs far less to build than its body."""
    KERNELS.setdefault(family, {})[f"{kernel} {variant}"] = address
