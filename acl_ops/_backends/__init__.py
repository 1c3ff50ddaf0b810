"""Back ends run tasks that are already validated."""
