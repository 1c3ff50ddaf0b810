"""Plans the statistics whose partial results merge: extremes, sums, means and spreads."""
