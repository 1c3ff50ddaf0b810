"""Seeded arrays, memory layouts and the Hypothesis strategies that draw them."""

import hypothesis
import numpy as np
import reference
from hypothesis import strategies as st

INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
FLOATS = ["float16", "float32", "float64"]
REAL = ["bool", *INTEGERS, *FLOATS]
NUMERIC = [*REAL, "complex64", "complex128"]
MODES = ["max", "min", "sum", "avg", "rms", "count", "var", "std", "median", "majority"]
#: Simple fractions, the ends, and numbers that need all of a Position's bits.
QUANTILES = [0.25, 0.9, 0.5, 1 / 3, 0, 1, 0.29, 0.7310585786300049, 1e-5]
#: The greatest size, stride or count that an option takes.
HUGE = 2**31 - 1


def values(shape, dtype, seed=0, style="plain"):
    """Styles: plain; ties (few distinct values); holes (NaN, infinities); extreme (any bits);
    close (a few neighbouring values, far from 0)."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if style == "close" and dtype.kind in "iuf":
        bits = np.dtype(f"u{dtype.itemsize}")
        far = np.array(1000.1 if dtype.kind == "f" else np.iinfo(dtype).max - 3, dtype)
        steps = rng.integers(4, size=shape) * (rng.random(shape) < rng.choice([0.02, 1]))
        return np.asarray(far.view(bits) + steps.astype(bits)).view(dtype)
    if dtype.kind == "c":
        parts = [values(shape, f"f{dtype.itemsize // 2}", seed + i, style) for i in (0, 1)]
        return np.stack(parts, -1).view(dtype)[..., 0]
    if dtype.kind == "b":
        truths = rng.integers(1, 2 if style == "plain" else 256, shape, np.uint8)
        return np.asarray(truths * (rng.random(shape) < rng.choice([0.05, 0.5, 0.95]))).view(bool)
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if style == "ties":
            return np.asarray(rng.choice(np.array([low, 0, 1, high - 1, high], dtype), shape))
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    if style == "ties":
        return np.asarray(rng.choice(np.array([-1, -0.0, 0, 1], dtype), shape))
    if style == "extreme":
        x = values(shape, f"u{dtype.itemsize}", seed).view(dtype)
    else:
        x = np.asarray(rng.normal(0, 10, shape), dtype)
    if style != "plain":
        holes = rng.random(shape) < rng.choice([0.02, 0.2, 0.9])
        special = np.array([np.nan, -np.nan, np.nan, np.inf, -np.inf, 0, -0.0], dtype)
        x = np.where(holes, rng.choice(special[: rng.choice([3, 7])], shape), x)
    return x


def without_subnormals(x):
    if x.dtype.kind not in "fc":
        return x
    with np.errstate(all="ignore"):
        parts = x.real, x.imag
        tiny = [(abs(part) < np.finfo(x.dtype).smallest_normal) & (part != 0) for part in parts]
    return np.where(tiny[0] | tiny[1], x.dtype.type(0), x)


def _raw(x):
    """Copies through this view keep a bool's byte as it is."""
    return x.view(np.uint8) if x.dtype == bool else x


def _holding(x, view):
    _raw(view)[...] = _raw(x)
    return view


def _inside(x, grow, cut):
    return _holding(x, np.ones([grow(n) for n in x.shape], x.dtype)[(*map(cut, x.shape), ...)])


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def _unaligned(x):
    return _holding(x, np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1))


def _rolled(x):
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0) if x.ndim else x


def _last_axis(x, step):
    if not x.ndim:
        return x
    return _holding(x, np.ones((*x.shape[:-1], x.shape[-1] * abs(step)), x.dtype)[..., ::step])


#: Each returns an array equal to its argument, as users hold them.
LAYOUTS = {
    "c": lambda x: x.copy(),
    "fortran": lambda x: x.copy("F"),
    "rolled": _rolled,
    "cropped": lambda x: _inside(x, lambda n: n + 3, lambda n: slice(1, n + 1)),
    "strided": lambda x: _inside(x, lambda n: 2 * n, lambda n: slice(None, None, 2)),
    "reversed": lambda x: _inside(x, lambda n: n, lambda n: slice(None, None, -1)),
    "flipped": lambda x: _last_axis(x, -1),
    "channel": lambda x: _last_axis(x, 3),
    "read_only": _read_only,
    "unaligned": _unaligned,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}
layouts = st.sampled_from(["c"] * 5 + list(LAYOUTS))


@st.composite
def arrays(draw, target, shape, dtype, styles=("plain", "ties", "holes", "extreme")):
    x = values(shape, dtype, draw(st.integers(0, 2**16)), draw(st.sampled_from(styles)))
    if target.flushes_subnormals:
        x = without_subnormals(x)
    return LAYOUTS[draw(layouts)](x)


@st.composite
def image_shapes(draw, count=2):
    """A shape and `count` axes for windows, narrower and wider than a vector."""
    rows = draw(st.integers(1, 12) | st.integers(1, 40))
    columns = draw(st.integers(1, 12) | st.integers(1, 150))
    planes = draw(st.lists(st.integers(1, 3), max_size=2))
    channels = draw(st.sampled_from([(), (), (), (1,), (2,), (3,), (4,), (5,), (19,), (70,)]))
    if channels and channels[0] > 5:
        planes, columns = planes[:1], columns % 20 + 1
    lengths = [rows, columns][-count:]
    if count == 3:
        planes, lengths = planes[:1], [draw(st.integers(1, 6)), rows % 9 + 1, columns]
    axes = tuple(range(len(planes), len(planes) + count))
    return (*planes, *lengths, *channels), draw(st.just(axes) | st.permutations(axes).map(tuple))


@st.composite
def _axis_geometry(draw, length, most):
    """(size, stride, dilation, padding) that mostly fit the axis."""
    dilation = draw(st.sampled_from([1, 1, 1, 2, 3]))
    size = draw(st.integers(1, 4) | st.integers(1, min(length + 2, most)))
    stride = draw(st.sampled_from([1, 1, 2, 2, 3, 5, size]))
    span = dilation * (size - 1) + 1
    before = draw(st.integers(0, span - 1)) if span > length or draw(st.booleans()) else 0
    after = max(span - length - before, draw(st.sampled_from([0, before, span // 2])))
    return size, stride, dilation, (before, after)


@st.composite
def poolings(draw, count=2, most=24):
    """Windows have at most so many cells along an axis."""
    shape, axes = draw(image_shapes(count))
    options = {"axes": axes, "nan_policy": draw(st.sampled_from(["propagate", "omit"]))}
    if draw(st.integers(0, 7)) == 7:
        return shape, options | {"kernel_size": "global"}
    both = zip(*(draw(_axis_geometry(shape[axis], most)) for axis in axes), strict=True)
    options |= zip(("kernel_size", "stride", "dilation", "padding"), both, strict=True)
    options["padding"] = draw(st.sampled_from([options["padding"]] * 4 + ["same", "same_lower"]))
    return shape, options | {"ceil_mode": draw(st.booleans())}


@st.composite
def broadcast_shapes(draw):
    """Two shapes that broadcast."""
    shape = draw(st.lists(st.integers(1, 4), max_size=3))
    if shape:
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.integers(1, 300))
    thinned = [n if draw(st.booleans()) else 1 for n in shape][draw(st.integers(0, 1)) :]
    return draw(st.permutations([shape, draw(st.sampled_from([shape, thinned]))]))


def examples(target, times=1):
    """Run the decorated function at once, on as many seeded examples as the target affords."""
    phases = [hypothesis.Phase.generate] + [hypothesis.Phase.shrink] * (
        not target.compiles_examples
    )

    def run(check):
        @hypothesis.seed(target.seed)
        @hypothesis.settings(
            max_examples=target.examples * times,
            phases=phases,
            deadline=None,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(st.data())
        def each(data):
            if target.compiles_examples:
                # Whatever the seed, the first example is the same: every draw at its simplest.
                hypothesis.assume(data.draw(st.integers(0, 2**32)))
            check(data)

        each()

    return run


@st.composite
def borders(draw, dtype):
    """The options `border` and `cval`."""
    border = draw(st.sampled_from(["replicate", "constant", "mirror", "reflect", "wrap", "valid"]))
    if border != "constant":
        return {"border": border}
    constants = reference.clean(values((8,), dtype, style="holes")).tolist()
    return {"border": border, "cval": draw(st.sampled_from([0, *constants]))}


@st.composite
def nodata_for(draw, x):
    """Mostly a value that `x` has."""
    cells = reference.clean(x).ravel()[:3].tolist()
    return draw(st.sampled_from([*cells, 0, *[np.nan] * (x.dtype.kind == "f")]))


@st.composite
def raster_poolings(draw, target, dtype, mode, styles=("plain", "ties", "holes", "close")):
    """An input, how many axes to pool, and options with borders and missing cells."""
    count = draw(st.sampled_from([1, 2, 2, 3]))
    shape, options = draw(poolings(count, most=[0, 40, 9, 4][count]))
    x, options = draw(arrays(target, shape, dtype, styles)), options | {"mode": mode}
    is_filter = draw(st.integers(0, 2)) == 0 and options["kernel_size"] != "global"
    if is_filter:
        options |= {"stride": 1, "dilation": 1, "padding": "same"}
    padding = options.get("padding", [()])
    if (isinstance(padding, str) or any(map(any, padding))) and draw(st.booleans()):
        options |= draw(borders(dtype).filter(lambda drawn: drawn["border"] != "valid"))
    elif mode in ("max", "min"):
        options["return_indices"] = draw(st.booleans())
    elif mode in ("avg", "rms"):
        options["count_include_pad"] = draw(st.sampled_from([None, True, False]))
    if draw(st.booleans()):
        options["nodata"] = draw(nodata_for(x))
    if mode != "count":
        options["keep_missing"] = is_filter and draw(st.booleans())
        if "nodata" in options or dtype in FLOATS or mode in ("var", "std", "rms"):
            options["min_count"] = draw(st.sampled_from([None, None, 1, 2, 5]))
    return x, count, options | draw(_statistic_options(target, dtype, mode))


@st.composite
def _statistic_options(draw, target, dtype, mode):
    """Those of `dtype`, `q` and `ddof` that the mode takes."""
    options = {}
    if mode not in ("max", "min", "count", "majority"):
        rounds = mode == "quantile" or (mode == "avg" and dtype in INTEGERS and "64" not in dtype)
        floats = ["float32", *["float64"] * target.has_64_bits]
        options["dtype"] = draw(st.sampled_from([None, None, *floats, *[dtype] * 3 * rounds]))
    if mode == "quantile":
        options["q"] = draw(st.sampled_from(QUANTILES))
    if mode in ("var", "std"):
        options["ddof"] = draw(st.sampled_from([0, 0, 1, 1, 3]))
    return options


@st.composite
def focals(draw, target, dtype, mode, styles=("plain", "ties", "holes", "close")):
    """An input, and the options of `focal`. Most windows are footprints."""
    count = draw(st.sampled_from([2, 2, 2, 1, 3]))
    shape, axes = draw(image_shapes(count))
    x, footprint = draw(arrays(target, shape, dtype, styles)), draw(footprints(count))
    anchors = st.tuples(*(st.integers(-side, side - 1) for side in footprint.shape))
    options = {"window": footprint.shape if footprint.all() else footprint, "mode": mode}
    options |= {"axes": axes, "anchor": draw(st.sampled_from([None, None, -1]) | anchors)}
    options["nan_policy"] = draw(st.sampled_from(["propagate", "omit"]))
    one = borders(dtype).filter(lambda drawn: drawn["border"] != "valid")
    options |= draw(st.just({}) | one | mixed_borders(dtype, count, None))
    if draw(st.booleans()):
        options["nodata"] = draw(nodata_for(x))
    if mode != "count":
        options["keep_missing"] = draw(st.integers(0, 3)) == 3
        if "nodata" in options or dtype in FLOATS:
            options["min_count"] = draw(st.sampled_from([None, None, None, 1, 2, 5]))
    return x, options | draw(_statistic_options(target, dtype, mode))


@st.composite
def footprints(draw, count):
    kind = draw(st.sampled_from(["scattered", "dense", "box", "round"]))
    shape = draw(st.lists(st.integers(1, [0, 20, 9, 4][count]), min_size=count, max_size=count))
    if kind == "round":
        radius = draw(st.integers(1, 2 if count == 3 else 4))
        return ((np.indices([2 * radius + 1] * count) - radius) ** 2).sum(0) <= radius**2
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    cells = rng.random(shape) < {"scattered": 0.2, "dense": 0.85, "box": 1}[kind]
    cells.flat[rng.integers(cells.size)] = True
    return cells


@st.composite
def morphologies(draw, target, dtype):
    """An input, and the options of `dilate`."""
    count = draw(st.sampled_from([1, 2, 2, 2, 3]))
    shape, axes = draw(image_shapes(count))
    x = draw(arrays(target, shape, dtype))
    options = {"footprint": draw(footprints(count)), "axes": axes}
    options["iterations"] = draw(st.sampled_from([1, 1, 1, 0, 2, 5]))
    options |= draw(st.just({}) | borders(dtype))
    if draw(st.booleans()):
        options["nodata"] = draw(nodata_for(x))
    return x, options | {"keep_missing": options.get("border") != "valid" and draw(st.booleans())}


def mask_for(x, seed):
    rng = np.random.default_rng(seed)
    return rng.random(x.shape) < rng.choice([0.02, 0.3, 0.9])


@st.composite
def weighted_inputs(draw, target, dtype):
    """An input of a weighted sum, and its options `axes`, `dtype` and `nodata`."""
    shape, axes = draw(image_shapes(draw(st.sampled_from([1, 2, 2, 2, 3]))))
    # The reference holds every term at once, so large inputs keep only two planes.
    if np.prod(shape) > 4000:
        shape = tuple(min(n, 2) if axis < min(axes) else n for axis, n in enumerate(shape))
    x = draw(arrays(target, shape, dtype, ("plain", "ties", "holes", "close")))
    own = [dtype] * (dtype in INTEGERS and x.itemsize <= 2)
    floats = ["float32", *["float64"] * target.has_64_bits]
    options = {"axes": axes, "dtype": draw(st.sampled_from([None, None, *floats, *own * 3]))}
    if draw(st.integers(0, 2)) == 2:
        options["nodata"] = draw(nodata_for(x))
    return x, options


@st.composite
def weights(draw, count, signed):
    kind = draw(st.sampled_from(["dense", "sparse", "whole", "outer", "binomial", "box"]))
    side = st.integers(1, 5 if count < 3 else 3) | st.integers(1, [0, 40, 9, 4][count])
    shape = draw(st.lists(side, min_size=count, max_size=count))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    if kind in ("outer", "binomial", "box"):
        line = {
            "outer": lambda n: rng.normal(size=n) * (rng.random(n) < 0.8),
            "binomial": lambda n: np.poly(-np.ones(n - 1)) * np.ones(n) / 2 ** (n - 1),
            "box": np.ones,
        }[kind]
        cells = np.prod(np.broadcast_arrays(*np.ix_(*map(line, shape))), axis=0)
    else:
        cells = rng.integers(-3, 4, shape) if kind == "whole" else rng.normal(size=shape)
        cells = cells * (rng.random(shape) < (0.3 if kind == "sparse" else 1))
    return cells if signed else abs(cells) if cells.any() else np.ones(shape)


@st.composite
def filterings(draw, target, dtype, name):
    """An input, and the options of "correlate" or "gaussian"."""
    x, options = draw(weighted_inputs(target, dtype))
    count, averages = len(options["axes"]), draw(st.booleans())

    def each(*choices):
        one = st.sampled_from(choices)
        return draw(one | st.tuples(*[one] * count))

    if name == "gaussian":
        options["sigma"] = each(1, 0.7, 0.3, 0, *[1.5, 2] * (count < 3))
        options["order"] = 0 if averages else each(1, 0, 2, 3)
        options["truncate"] = draw(st.sampled_from([4.0, 4.0, 2, 0.5]))
    else:
        options |= {"weights": draw(weights(count, signed=not averages)), "normalize": averages}
    # A result that can be missing must be able to show it.
    is_marked = name == "gaussian" or "nodata" in options or options["dtype"] not in INTEGERS
    nothing = [None] * (averages and is_marked)
    options["border"] = each(
        "replicate", "constant", "mirror", "reflect", "wrap", "valid", *nothing
    )
    modes = np.ravel(options["border"]).tolist()
    if "constant" in modes:
        constants = reference.clean(values((8,), dtype, style="holes")).tolist()
        options["cval"] = draw(st.sampled_from([0, *constants, options.get("nodata", 0)]))
    if draw(st.booleans()):
        options["stride"] = each(2, 2, 1, 3, 7)
    elif "valid" not in modes:
        options["keep_missing"] = draw(st.integers(0, 3)) == 3
    return x, options


@st.composite
def _sizes(draw, x, axes):
    def size(length):
        usual = st.sampled_from([max(length // 2, 1), 2 * length, length, 1])
        return draw(st.integers(1, length + 3) | usual | st.integers(1, 12))

    return tuple(size(x.shape[axis]) for axis in axes)


@st.composite
def resizings(draw, target, dtype, method):
    """An input, and the options of `resize`."""
    x, options = draw(weighted_inputs(target, dtype))
    options |= {"size": draw(_sizes(x, options["axes"])), "method": method}
    if method == "nearest":
        del options["dtype"]
    elif method != "area" and draw(st.booleans()):
        options |= {"antialias": False, "align_corners": draw(st.booleans())}
    return x, options


@st.composite
def adaptive_poolings(draw, target, dtype, mode):
    """An input, and the options of `adaptive_pool`."""
    x, options = draw(weighted_inputs(target, dtype))
    options |= {"size": draw(_sizes(x, options["axes"])), "mode": mode}
    if mode != "avg":
        options |= {"dtype": None, "return_indices": draw(st.booleans())}
    elif dtype in ("int32", "uint32") and draw(st.booleans()):
        options["dtype"] = dtype
    return x, options | {"nan_policy": draw(st.sampled_from(["propagate", "omit"]))}


@st.composite
def mixed_borders(draw, dtype, count, *others):
    """The options `border`, with an entry for each axis, and `cval`."""
    names = st.sampled_from(["wrap", *others, "constant", "replicate", "mirror", "reflect"])
    border = draw(st.tuples(*[names] * count))
    constants = reference.clean(values((8,), dtype, style="holes")).tolist()
    cval = {"cval": draw(st.sampled_from([0, *constants]))} if "constant" in border else {}
    return {"border": border, **cval}


@st.composite
def bordered_poolings(draw, target, dtype, mode, styles=("plain", "ties", "holes")):
    """As `raster_poolings`, with a border for each axis, in which whole windows may lie."""
    drawn = raster_poolings(target, dtype, mode, styles)
    x, count, options = draw(drawn.filter(lambda each: each[2]["kernel_size"] != "global"))
    for name in "cval", "return_indices", "count_include_pad":
        options.pop(name, None)
    options |= draw(mixed_borders(dtype, count, None))
    if draw(st.booleans()):
        options["border"] = (options["border"][0],) * count
        options["cval"] = options.get("cval") if "constant" in options["border"] else None
    if not isinstance(options["padding"], str):
        more = st.sampled_from([0, 0, 1, 4, 13])
        options["padding"] = tuple(
            tuple(side + draw(more) for side in ends) if name else ends
            for ends, name in zip(options["padding"], options["border"], strict=True)
        )
        hypothesis.assume(np.any(options["padding"]))
    if mode in ("avg", "rms") and None in options["border"]:
        options["count_include_pad"] = draw(st.sampled_from([None, True, False]))
    return x, count, options


@st.composite
def mixed_morphologies(draw, target, dtype):
    x, options = draw(morphologies(target, dtype).filter(lambda each: len(each[1]["axes"]) > 1))
    options.pop("cval", None)
    options |= draw(mixed_borders(dtype, len(options["axes"]), None, "valid"))
    options["keep_missing"] &= "valid" not in options["border"]
    if len(options["axes"]) == 2 and draw(st.integers(0, 3)) == 0:
        options["footprint"] = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
    return x, options


@st.composite
def mixed_sobels(draw, target, dtype):
    shape, axes = draw(image_shapes())
    x = draw(arrays(target, shape, dtype, ("plain", "ties", "holes")))
    options = draw(mixed_borders(dtype, 2, "valid")) | {"axes": axes}
    return x, options | {"nodata": draw(st.none() | nodata_for(x))}
