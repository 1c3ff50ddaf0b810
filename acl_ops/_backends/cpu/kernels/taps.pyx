"""Kernels that combine a window's taps, wherever a table or a step puts them."""

include "registry.pxi"
include "taps/sampled.pxi"
include "taps/accumulate.pxi"
include "taps/collect.pxi"
include "taps/moving.pxi"
