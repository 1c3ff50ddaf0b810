"""Kernels of weighted sums."""

include "registry.pxi"
include "weighted/filters.pxi"
include "weighted/joining.pxi"
include "weighted/tables.pxi"
include "weighted/rounding.pxi"
