"""Kernels that find the median or the most frequent cell of each window."""

include "registry.pxi"
include "rank/selection.pxi"
include "rank/histograms.pxi"
include "rank/locating.pxi"
