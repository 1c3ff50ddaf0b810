"""Plans the statistics that need the order of a window's cells: quantiles and majorities."""
