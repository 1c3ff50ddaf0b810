"""Planners of work in which each result depends only on the elements at its own place."""
