"""The public operators: signatures, docstrings and validation."""
