"""Kernels that make whole rows of windows from the input where it lies."""

include "registry.pxi"
include "onepass/boxes.pxi"
include "onepass/indices.pxi"
include "onepass/column_sums.pxi"
include "onepass/running.pxi"
include "onepass/sobel.pxi"
