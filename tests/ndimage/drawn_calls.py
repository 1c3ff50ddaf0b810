"""Draws calls of the functions of `ndimage`, with every argument that each takes."""

import inspect

import numpy as np
from targets.libraries import need

from acl_ops import ndimage
from acl_ops.ndimage._patching import FUNCTIONS

NAMES = sorted(FUNCTIONS)
WEIGHTED = [
    name
    for name in NAMES
    if name.startswith(("co", "gaussian", "laplace", "sobel", "prewitt", "uniform", "zoom"))
]
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
MODES += ["grid-mirror", "grid-constant", "grid-wrap"]
DTYPES = ["uint8", "int16", "uint16", "int32", "int64", "uint64", "float32", "float64", "float64"]


def draw(rng, name, dtypes=DTYPES, dimensions=(1, 2, 2, 3, 4)):
    """An input and the options of a call that has kernels."""

    def pick(*items):
        return items[rng.integers(len(items))]

    def each(make):
        return make() if is_line or rng.random() < 0.4 else [make() for _ in axes]

    takes = inspect.signature(getattr(ndimage, name)).parameters
    is_line, is_binary, ndim = name.endswith("1d"), "binary" in name, pick(*dimensions)
    if name.startswith(("gaussian", "sobel", "prewitt")):
        # A negative slope would wrap to where the next pass has no precision left.
        dtypes = [each for each in dtypes if each != "uint64"]
    dtype = pick(*dtypes, *["bool"] * (4 if is_binary else name not in WEIGHTED))
    x = rng.uniform(0 if dtype[0] in "ub" else -100, 100, rng.integers(4, 4 + 40 // ndim**2, ndim))
    x = (x * (rng.random(x.shape) < 0.7) if is_binary or dtype == "bool" else x).astype(dtype)

    options, axes = {}, list(range(ndim))
    if "axis" in takes:
        options["axis"] = int(rng.integers(-ndim, ndim))
        axes = axes[:1] if is_line else axes
    elif "axes" in takes and name != "gaussian_gradient_magnitude" and rng.random() < 0.4:
        axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist()
        options["axes"] = [axis - ndim * int(rng.integers(2)) for axis in axes]

    sides = rng.integers(1, 6, len(axes))
    is_box = "size" in takes and ("footprint" not in takes or rng.random() < 0.4)
    is_separable = is_box and not name.startswith(("median", "rank", "percentile"))
    if axes != sorted(axes) and "structure" in takes and not is_box:
        sides |= 1  # SciPy would shift the origin of the wrong axis as it reflects an even side.
    if len(axes) > 3 and not is_separable:
        sides[rng.integers(4)] = 1
    cells = rng.random(sides) < 0.6
    cells.flat[rng.integers(cells.size)] = True
    if is_box:
        options["size"] = int(sides[0]) if is_line else sides.tolist()
    elif "weights" in takes:
        options["weights"] = cells * pick(rng.normal(size=sides), rng.integers(-4, 5, sides))
    elif "structure" in takes and is_binary:
        options["structure"] = cells if len(axes) > 3 else pick(cells, cells.tolist(), None)
        sides = [3] * len(axes) if options["structure"] is None else sides
        options |= {"iterations": pick(1, 1, 2, 3), "border_value": pick(0, 1)}
        # SciPy's quicker way overruns its memory if the structure is larger than the input.
        options["brute_force"] = bool(max(sides) > min(x.shape)) or pick(False, True)
    elif "footprint" in takes:
        options["footprint"] = pick(cells, cells.astype(int))
        if "structure" in takes and axes == sorted(axes) and rng.random() < 0.2:
            options["structure"] = np.zeros(sides)
    if "origin" in takes and rng.random() < 0.6:
        # In SciPy, the sides of a footprint go with the sorted axes.
        least = int(min(sides))
        origins = [int(rng.integers(-((n - 1) // 2), (n + 1) // 2)) for n in sides]
        origins = origins if axes == sorted(axes) else [n * (least > 4) for n in origins]
        options["origin"] = origins[0] if is_line else origins

    if "mode" in takes:
        has_several = is_separable or (name in WEIGHTED and not name.startswith(("co", "zoom")))
        options["mode"] = each(lambda: pick(*MODES)) if has_several else pick(*MODES)
        options["cval"] = pick(0.0, 1) if dtype == "bool" else pick(0.0, 7, 40.0)
        if name in WEIGHTED:
            options["cval"] = pick(options["cval"], -2.5)
    if "sigma" in takes:
        options["sigma"] = each(lambda: pick(0.6, 1, 1.7, 1 if is_line else 0))
        options |= pick({}, {"truncate": 2.5}, {"radius": pick(0, 3)})
    if "order" in takes:
        options["order"] = pick(0, 1) if name == "zoom" else each(lambda: pick(0, 0, 0, 1, 2))
    if name == "zoom":
        options |= {"zoom": each(lambda: pick(0.3, 0.5, 1, 1.5, 2, 2.7)), "grid_mode": pick(0, 1)}
        # With "constant" and "wrap", SciPy's own rounding can put the last result outside.
        options |= {"mode": pick(*MODES[2:4], MODES[0], *MODES[5:]), "prefilter": pick(0, 1)}
    if "rank" in takes:
        count = int(np.prod(sides) if is_box else cells.sum())
        options["rank"] = int(rng.integers(-count, count))
    if "percentile" in takes:
        options["percentile"] = pick(0, 100, 50, float(rng.uniform(-100, 100)))
    if rng.random() < 0.3:
        wider = [each for each in ("float32", "float64") if each in dtypes]
        options["output"] = pick(*wider, *["int32"] * ("hat" not in name))
    return x, options


def scipys(name, x, options):
    """SciPy's result, or None for a call that it refuses."""
    function = getattr(need("scipy.ndimage"), name)
    if x.ndim == 1 and name.startswith(("median", "rank", "percentile")):
        # SciPy 1.17's own way with a line ignores a footprint's zeros, and can overrun its memory.
        return function(x[None], **options | {"axes": 1})[0]
    try:
        return function(x, **options)
    except TypeError:  # NumPy subtracts no bools.
        assert x.dtype == bool
        return None
