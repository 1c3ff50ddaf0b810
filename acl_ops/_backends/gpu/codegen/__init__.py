"""Writes the text of programs: specialisations of the kernel files, and kernels for pipelines.

`programs.py` assembles the source of any program. The other modules serve pipelines:

1. `lowering.py` turns a `Pipeline` into the graph of `fields.py`, with `formulas.py` for the
   pointwise operators and `slides.py` for the window operators.
2. `partition.py` divides that graph among launches.
3. `cost_model.py` chooses each launch's tile, and `tiling.py` finds the cells that a tile needs.
4. `kernel_source.py` writes the code that one thread runs for its tile.
"""
