"""The planners of Rank. They work on keys: signed integers that are ordered as the cells are."""
