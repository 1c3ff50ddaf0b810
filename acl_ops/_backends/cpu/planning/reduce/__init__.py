"""Planners of statistics over windows: extremes, sums, variances, and their gradients."""
