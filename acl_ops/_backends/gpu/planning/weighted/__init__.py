"""Launches of weighted sums and of gathers: see kernels/weighted.

`filters.py` divides a Correlate into the passes of `passes.py`, and `resampling.py` a Resample.
`sums.py` is the entry, which also puts several of those together where cells can be missing.
"""
