"""The planners of weighted sums: Correlate, Resample and Gather."""
