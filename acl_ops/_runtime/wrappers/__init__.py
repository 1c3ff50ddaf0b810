"""Kinds that hold other arrays, and rewrite a call into calls on those."""
