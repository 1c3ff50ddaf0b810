"""A kind for each array library: how to reach its memory, its streams and its namespace."""
