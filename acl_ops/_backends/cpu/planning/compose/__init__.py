"""Planners that put several programs together, on tiles, on whole arrays or on bands of rows."""
