"""Plans the primitives of backward passes."""
