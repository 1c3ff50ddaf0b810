"""The primitives that back ends have kernels for, and the pipelines that are made of them.

The primitives are `Pointwise`, `Reduce`, `Rank` and `Correlate`, and their adjoints. Any other
operator is a `Composite`, which `lowering.lower` turns into a `Pipeline` of those.
"""
