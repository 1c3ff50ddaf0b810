"""Operators that are made of primitives. Each has its options, its shape rule and its `lower`."""
