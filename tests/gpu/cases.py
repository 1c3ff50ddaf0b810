"""A call for each way through the GPU kernels, which random shapes would seldom find."""

from typing import Any, NamedTuple

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_matches_reference, assert_pooled, reference_of
from internals import gradient_tasks, task_for
from operators.test_backward import check_gradient

from acl_ops import (
    adaptive_pool,
    closing,
    correlate,
    dilate,
    dilate3x3,
    erode,
    erode3x3,
    floor,
    focal,
    gaussian,
    logical_or,
    magnitude_phase,
    opening,
    pool1d,
    pool2d,
    pool3d,
    resize,
    sobel3x3,
)
from acl_ops._core.geometry import Border
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.correlate import Correlate, weights_of
from acl_ops._core.task import task_of
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.selection import select

WIDE_KERNELS = ("line", "short_planes", "sliding", "patches", "packed_patches")


class Case(NamedTuple):
    #: The end of the name that the profiler gives the last kernel.
    kernel: str
    function: Any
    dtype: str
    shapes: list[tuple[int, ...]]
    options: dict[str, Any]

    def __str__(self):
        options = (getattr(value, "shape", value) for value in self.options.values())
        words = [self.function.__name__, self.dtype, *self.shapes, *options]
        return "-".join(map(str, words)).replace(" ", "")

    @property
    def family(self):
        return self.function

    def inputs(self):
        sums = (
            self.options.get("mode") in ("sum", "avg", "rms") and "nan_policy" not in self.options
        )
        wide = self.kernel in WIDE_KERNELS and "nan_policy" not in self.options
        style = "plain" if sums or wide else "holes"
        return [samples.values(shape, self.dtype, i, style) for i, shape in enumerate(self.shapes)]

    def check(self, target):
        inputs, options = self.inputs(), self.options
        actual = target.call(self.function, *inputs, **options)
        assert_matches_reference(target, actual, self.function, *inputs, **options)


class RasterCase(Case):
    """Its input has clusters and lone cells of `nodata`, and for a majority few values."""

    family = None

    def inputs(self):
        (shape,), rng = self.shapes, np.random.default_rng(1)
        x = samples.values(shape, self.dtype)
        if self.options.get("mode") == "majority":
            x = rng.choice(x.ravel()[:6], shape)
        if "nodata" in self.options:
            x[holes_for(shape, rng)] = self.options["nodata"]
        return [x]


class WeightedCase(Case):
    """Its input is finite, apart from clusters and lone cells of `nodata`."""

    @property
    def family(self):
        return self.kernel, "nodata" in self.options

    def inputs(self):
        (shape,) = self.shapes
        x = samples.values(shape, self.dtype, style="plain")
        if "nodata" in self.options:
            x[holes_for(shape, np.random.default_rng(1))] = self.options["nodata"]
        return [x]


class GradientCase(RasterCase):
    """Its `kernel` is one of those of either half of the gradient. Its cells have many ties."""

    def inputs(self):
        (shape,), rng = self.shapes, np.random.default_rng(1)
        x = rng.integers(-9, 10, shape).astype(self.dtype)
        if "nodata" in self.options:
            x[holes_for(shape, rng)] = self.options["nodata"]
        return [x]

    def tasks(self):
        return gradient_tasks(self.function, *self.inputs(), **self.options)

    def check(self, target):
        (x,), name = self.inputs(), self.function.__name__
        shape = self.tasks()[0].outputs[0].shape
        slopes = np.random.default_rng(2).integers(1, 5, shape).astype(self.dtype)
        if name.startswith("pool"):
            expected = reference.pool(int(name[4]), x, **self.options, slopes=slopes)
        elif self.function is focal:
            expected = reference.focal(x, **self.options, slopes=slopes)
        else:
            mode = "max" if name == "dilate" else "min"
            options = {"axes": (-2, -1)} | self.options
            expected = reference.extreme_gradient(mode, x, slopes, **options)
        check_gradient(target, self.function, x, slopes, expected, **self.options)


def correlation_task(x, factors, padding, border=("constant", 0), dtype=None, **options):
    """The `factors` are arrays of weights. The axes are by default the last."""
    op = Correlate(
        filters=(tuple(map(weights_of, factors)),),
        padding=tuple(padding),
        border=Border(*border),
        dtype=dtype or x.dtype.name,
        **{"axes": tuple(range(x.ndim - len(padding), x.ndim))} | options,
    )
    return task_of(op, [Operand(x.shape, x.dtype.name)])


def run_task(target, task, *inputs):
    arrays = tuple(map(target.to_array, inputs))
    return [*map(target.to_numpy, select(arrays).run(task, arrays, None, Policy(target.backend)))]


def rasters_slow(cases, but=()):
    """Parameters that leave rasters to `--full`, but for those of some kernels."""
    return [
        pytest.param(c, marks=[pytest.mark.slow] * (type(c) is RasterCase and c.kernel not in but))
        for c in cases
    ]


def holes_for(shape, rng):
    holes = rng.random(shape) < 0.2
    holes[tuple(slice((n + 1) // 2) for n in shape)] = True
    return holes


def masked_task(function, x, **options):
    """What a back end gets for a masked array."""
    task = task_for(function, x, **options)
    return task_of(task.op.with_missing_cells(), task.inputs).with_mask()


def check_masked(target, function, x, mask, **options):
    expected, expected_mask = reference_of(function)(x, mask=mask, **options)
    values, *indices, missing = run_task(target, masked_task(function, x, **options), x, mask)
    assert_equal(missing, expected_mask)
    if "footprint" in options:  # Its reference has no filler.
        values, expected = values[~missing], expected[~missing]
    assert_pooled(target, (values, *indices) if indices else values, expected)


def case(kernel, function, dtype, /, *shapes, **options):
    return Case(kernel, function, dtype, list(shapes), options)


def pool(kernel, dtype, /, shape, size, stride=None, padding=0, **options):
    return case(
        kernel, pool2d, dtype, shape, kernel_size=size, stride=stride, padding=padding, **options
    )


def raster(kernel, function, dtype, /, shape, window, **options):
    name = "kernel_size" if function in (pool1d, pool2d, pool3d) else "footprint"
    name = "window" if function is focal else name
    return RasterCase(kernel, function, dtype, [shape], {name: window} | options)


def weighted(kernel, function, dtype, /, shape, option, **options):
    name = {correlate: "weights", gaussian: "sigma"}.get(function, "size")
    return WeightedCase(kernel, function, dtype, [shape], {name: option} | options)


def weights(*shape):
    """Weights that are no outer product. One is zero if there are many."""
    cells = np.random.default_rng(3).uniform(0.1, 1, shape)
    cells.flat[20:21] = 0
    return cells


def gradient(kernel, function, shape, window, /, dtype="float32", **options):
    return GradientCase(*raster(kernel, function, dtype, shape, window, **options))


def ball(radius, axes=2):
    return ((np.indices([2 * radius + 1] * axes) - radius) ** 2).sum(0) <= radius**2


def ring(inner, outer):
    return ball(outer) & ~np.pad(ball(inner), outer - inner)


def quantile(q):
    return {"mode": "quantile", "q": q}


#: More chords than a launch has room for, in few enough cells for indices of one byte.
CHEQUERS = np.indices((15, 15)).sum(0) % 2 == 0
MEDIAN = {"mode": "median"}
MAJORITY = {"mode": "majority"}
FILTER = {"stride": 1, "padding": "same"}
KEEP = {"keep_missing": True}
NHWC = {"axes": (1, 2)}
OMIT = {"nan_policy": "omit"}
INDICES = {"return_indices": True}

CASES = [
    case("packed", floor, "float32", (1031,)),
    case("packed", floor, "bool", (3, 37)),
    case("packed", logical_or, "bool", (5, 48), (5, 1)),
    case("strided", logical_or, "bool", (5, 70, 3), (5, 70, 1)),
    case("strided", logical_or, "uint16", (2, 1, 3, 1, 2, 3), (2, 1, 2, 1, 3)),
    case("packed", logical_or, "complex128", (70,), ()),
    case("packed", magnitude_phase, "int16", (203,), (203,), fixed_point=True),
    case("packed", magnitude_phase, "float16", (4, 24), (24,)),
    case("strided", magnitude_phase, "float64", (9, 1), (11,)),
    # Small windows, with lanes along a row,
    pool("packed", "float32", (2, 9, 16), 3, 2, 1),
    pool("strided", "float32", (2, 9, 17), 3, 2, 1),
    pool("packed", "float16", (2, 9, 16), 3, 2, 1, mode="min", **OMIT),
    pool("packed", "float32", (2, 9, 16), 3, 2, 1, **INDICES, **OMIT),
    pool("packed", "uint8", (7, 32), 2, **INDICES),
    pool("packed", "int64", (7, 8), (2, 4), 1, ((0, 1), (2, 1)), mode="min"),
    pool("packed", "float32", (7, 24), 3, 3, mode="rms", ceil_mode=True),
    pool("packed", "float16", (6, 16), 3, 1, 2, mode="avg", dilation=2, **OMIT),
    pool("packed", "uint8", (7, 32), 2, mode="avg", dtype="uint8", ceil_mode=True),
    pool("packed", "int8", (5, 16), 3, 1, 1, mode="sum"),
    pool("packed", "int64", (5, 8), 2, mode="avg"),
    case("packed", dilate3x3, "uint8", (9, 48)),
    case("packed", erode3x3, "int8", (9, 48), iterations=2, border="constant", cval=-100),
    case("packed", erode3x3, "bool", (9, 48), footprint="cross"),
    case("packed", sobel3x3, "uint8", (6, 24), border="mirror"),
    case("packed", sobel3x3, "float32", (6, 8)),
    case("packed", sobel3x3, "int32", (6, 4), border="constant", cval=-7),
    pool("packed", "float32", (2, 20, 20), 13, 1, 6),
    # along rows that are not aligned,
    case("shifted", dilate3x3, "uint8", (2, 35, 251)),
    pool("shifted", "float32", (35, 131), 3, 1, 1, mode="avg"),
    case("shifted", erode3x3, "int8", (7, 77), iterations=2, border="constant", cval=-100),
    case("shifted", erode3x3, "bool", (9, 67), footprint="cross", border="valid"),
    case("shifted", dilate3x3, "uint8", (6, 27, 3), axes=(0, 1)),
    pool("shifted", "float16", (2, 9, 99), 3, 2, 1, **INDICES, **OMIT),
    pool("shifted", "uint8", (9, 101), 2, mode="avg", dtype="uint8", ceil_mode=True),
    pool("shifted", "int8", (21, 53), 5, 1, 2, mode="avg", dilation=(1, 2)),
    case("shifted", sobel3x3, "uint8", (21, 51), border="mirror"),
    case("shifted", sobel3x3, "float16", (21, 53)),
    # and along the channels.
    pool("packed", "float32", (2, 7, 5, 8), 3, 2, 1, **NHWC),
    pool("packed", "float16", (2, 7, 5, 8), 2, mode="avg", **NHWC),
    pool("packed", "int8", (2, 7, 5, 32), 3, 2, 1, **NHWC),
    pool("strided", "int8", (2, 7, 5, 3), 3, 2, 1, **NHWC),
    pool("packed", "int16", (1, 7, 5, 4), 2, 1, axes=(2, 1), **INDICES),
    case("packed", sobel3x3, "int16", (2, 5, 6, 4), border="valid", **NHWC),
    case("packed", dilate3x3, "uint8", (6, 16, 3), axes=(0, 1)),
    # Many iterations.
    case("packed", erode3x3, "uint8", (30, 32), iterations=7, border="constant", cval=1),
    case("shifted", dilate3x3, "uint8", (40, 131), iterations=17, border="valid"),
    pool("packed", "int16", (1, 9, 17, 8), (3, 15), 1, (1, 7), **NHWC),
    case("strided", dilate3x3, "int16", (20, 21, 2), iterations=8, border="valid", axes=(0, 1)),
    case("packed", dilate3x3, "uint8", (3, 96), iterations=35),
    case("arms", dilate3x3, "uint8", (2, 25, 32), footprint="cross", iterations=9, border="valid"),
    # Global pooling: staged, by teams, and through a block tree.
    pool("short_planes", "float32", (131, 7, 7), "global", mode="avg"),
    pool("short_planes", "float16", (3, 20, 30), "global", **INDICES, **OMIT),
    pool("short_planes", "uint8", (301, 1, 3), "global", mode="sum"),
    pool("line", "float32", (2, 67, 71), "global", mode="avg"),
    pool("line", "float32", (131, 137), "global", mode="avg"),
    pool("line", "float32", (2, 50, 45, 3), "global", **INDICES, **OMIT, **NHWC),
    # Wide windows: side by side, sliding, and sliding over a block tree.
    pool("packed_patches", "float32", (2, 40, 72), (18, 24), mode="avg", padding=(3, 4)),
    pool("packed_patches", "uint8", (35, 48), 16, ceil_mode=True, **INDICES),
    pool("patches", "int64", (40, 70), (17, 33), mode="avg", ceil_mode=True),
    pool("line", "float32", (40, 70), 17, 9, mode="rms"),
    pool("sliding", "float32", (19, 23), 15, 1, 7, mode="avg", count_include_pad=True, **OMIT),
    pool("sliding", "float32", (2, 45, 70), (17, 31), (2, 1), (8, 15), mode="sum"),
    pool("sliding", "int16", (1, 30, 33, 3), (9, 15), 1, 6, dilation=(2, 1), **INDICES, **NHWC),
    pool("sliding", "int64", (70, 9), (14, 1), (4, 1), mode="avg"),
    pool("sliding", "uint8", (150, 140), 131, 1, 4, mode="avg", dtype="uint8"),
    pool("sliding", "float32", (2, 330), (1, 300), 1, (0, 100), mode="avg"),
    pool("sliding", "float32", (250, 2), (70, 2), (2, 1), (60, 0), dilation=(3, 1), **INDICES),
    case("sliding", erode3x3, "float32", (50, 40), iterations=17, border="constant", cval=1),
]

#: Operators with borders, missing cells, one to three axes or the other statistics.
RASTER_CASES = [
    # Small windows in one pass.
    raster("box", pool2d, "uint16", (2, 19, 22), 2, mode="avg", dtype="uint16", nodata=0),
    raster(
        "box", pool3d, "float32", (2, 5, 11, 9), 3, stride=2, padding=1, nodata=np.nan, **INDICES
    ),
    raster(
        "box", pool2d, "float32", (9, 11, 3), 7, mode="std", border="mirror", axes=(0, 1), **FILTER
    ),
    # Wide ones: in runs, in runs over a block tree, by teams, side by side, and staged.
    raster("sliding", pool2d, "float32", (19, 23), 15, mode="std", nodata=-1, **FILTER, **KEEP),
    raster(
        "sliding", pool1d, "int64", (2, 330), 140, mode="avg", border="constant", cval=-5, **FILTER
    ),
    raster("line", pool3d, "float32", (2, 70, 150), "global", nodata=np.nan, **INDICES),
    raster("patches", pool3d, "uint16", (2, 3, 35, 48), (1, 16, 16), mode="avg", nodata=0),
    raster("short_planes", pool3d, "float64", (9, 3, 5, 31), "global", mode="var", nodata=-1),
    # Runs whose outcomes take turns in local memory, along three axes.
    raster("sliding", pool3d, "float64", (9, 11, 21), (7, 9, 15), mode="std", **FILTER),
    raster("sliding", pool2d, "float64", (19, 37), 17, nodata=-1, **FILTER, **INDICES),
    # Quantiles and majorities: by a network, by search, and by sorting.
    raster("network", pool2d, "float16", (9, 14), 5, mode="median", border="reflect", **FILTER),
    raster("network", pool2d, "uint8", (9, 15), 2, mode="majority", nodata=255, ceil_mode=True),
    raster("network", focal, "int64", (9, 14), ball(2), dtype="int64", nodata=3, **quantile(0.3)),
    raster("search", pool2d, "int16", (22, 29), 7, nodata=7, min_count=20, **quantile(0.9)),
    raster("search", pool3d, "float32", (8, 9, 14), 4, mode="majority", padding=1, border="wrap"),
    raster("sorted", pool2d, "int64", (40, 36), (20, 18), nodata=3, **quantile(1 / 3)),
    raster("sorted", pool2d, "uint8", (2, 45, 50), "global", mode="majority", nodata=9),
    # Sorted tiles: in local memory, and in scratch with more chords than private memory takes.
    raster("tile_quantiles", focal, "float32", (2, 13, 19), 7, nodata=-1, **quantile(0.3)),
    raster("tile_quantiles", focal, "int8", (9, 14), CHEQUERS, border="mirror", **MEDIAN),
    raster("tile_majorities", focal, "int16", (2, 11, 14), ball(4), nodata=7, **MAJORITY),
    raster("tile_majorities", focal, "float64", (5, 7), CHEQUERS, **MAJORITY),
    # Footprints that take each cell once, from one table and from three.
    raster("footprint_segments", focal, "uint8", (9, 14), ball(2), mode="var", ddof=1, nodata=0),
    raster("footprint_segments", focal, "float32", (4, 9), ball(19), mode="avg", border="wrap"),
    # Their extremes: from the cells, from tables, in more than one launch, and pass by pass.
    raster("chords", dilate, "uint8", (2, 13, 21), ball(2)),
    raster("chords", erode, "int16", (22, 37), ball(15), border="wrap", nodata=-1),
    raster("chords", dilate, "uint8", (4, 6, 7), ball(5, 3), border="constant", cval=200),
    raster("chords", dilate, "int16", (22, 37), np.ones((3, 64)) - np.eye(3, 64), nodata=0, **KEEP),
    raster("chain", opening, "int16", (13, 17), ball(2), iterations=2, nodata=0, **KEEP),
    raster("box", closing, "float32", (6, 7, 9), np.ones((3, 2, 3)), nodata=np.nan),
    RasterCase("holes", sobel3x3, "uint8", [(2, 9, 14)], {"border": "wrap", "nodata": 0}),
]
#: One for each file of kernels, to be run with a mask. The ball takes a table.
MASKED_CASES = [
    raster("box", pool2d, "float32", (2, 9, 14), 3, stride=2, padding=1, **INDICES),
    raster(
        "sliding", pool2d, "uint8", (9, 80), (3, 40), mode="avg", border="wrap", **FILTER, **KEEP
    ),
    raster("line", pool2d, "float32", (2, 40, 50), "global", **INDICES),
    raster("network", pool2d, "int32", (9, 14), 3, mode="median", nodata=4, **FILTER),
    raster("search", pool1d, "uint8", (3, 100), 30, mode="majority"),
    raster("sorted", pool2d, "float32", (36, 40), 18, mode="median"),
    raster("tile_quantiles", focal, "uint8", (9, 14), CHEQUERS, **MEDIAN, **KEEP),
    raster("footprint_segments", focal, "float16", (9, 14), ring(1, 3), mode="min", min_count=5),
    raster("chain", closing, "uint8", (20, 25), ball(7), **KEEP),
]

#: As large inputs, these are loaded and stored in packs.
PACKED_CASES = [
    raster("box", pool2d, "uint16", (2, 11, 24), 3, stride=2, padding=1, mode="avg", nodata=0),
    raster("network", pool2d, "uint8", (19, 48), 2, mode="majority", nodata=255),
    raster("chords", erode, "int16", (9, 12), ball(2), border="wrap", nodata=-1),
]

#: Only large inputs take these kernels, which have a footprint compiled in. A shared network leaves
#: the windows that lack cells to others.
ONLY_LARGE_CASES = [
    raster("footprint_taps", focal, "float32", (9, 12), ball(2), mode="avg", nodata=-1),
    raster("footprint_taps", focal, "int16", (7, 9), ring(1, 2), mode="std", border="reflect"),
    raster("selection", focal, "uint8", (2, 19, 13), 5, border="mirror", **MEDIAN),
    raster("selection", focal, "float32", (15, 17), ball(3), **quantile(0.3)),
]

#: One for each kernel that has programs of its own for large inputs, and for each kind of box.
LARGE_CASES = [
    *PACKED_CASES,
    *ONLY_LARGE_CASES,
    *RASTER_CASES[1:3],
    *(
        next(case for case in RASTER_CASES if case.kernel == kernel)
        for kernel in ("sliding", "line", "patches", "search", "holes")
    ),
    raster("network", focal, "float16", (9, 14), ball(1), nodata=-1, **quantile(0.3)),
    raster("tile_quantiles", focal, "uint16", (9, 14), 7, nodata=7, **MEDIAN),
]

CASES += [
    *RASTER_CASES,
    # What the tuned kernels take of these: one axis, narrow sums, and the passes of a box.
    raster("packed", pool1d, "int8", (5, 32), 2, mode="sum", dtype="int16"),
    raster("packed", opening, "uint8", (9, 48), 3),
]

HWC = {"axes": (0, 1)}
CUBIC = {"method": "cubic"}

FILTER_CASES = [
    # Two axes in one launch: several strips to a row, several to a group, and some channels.
    weighted("filter_strips", gaussian, "float32", (35, 270), 1),
    weighted("filter_strips", gaussian, "float64", (7, 19, 9), (2, 5), order=1, border="wrap"),
    weighted("filter_strips", gaussian, "uint8", (21, 30, 3), 1, stride=2, dtype="uint8", **HWC),
    weighted("filter_strips", gaussian, "float16", (9, 12, 37), 0.5, border="mirror", **HWC),
    # Dense weights, lines along each axis, and a stride at which windows share nothing.
    weighted("filter_runs", correlate, "float32", (37, 20), weights(7, 5), border="reflect"),
    weighted("filter_runs", correlate, "int16", (5, 6, 7), weights(2, 3, 4), dtype="int16"),
    weighted("filter_runs", correlate, "float32", (3, 64), weights(70), border="constant", cval=2),
    weighted("filter_runs", gaussian, "uint8", (45, 5), 3, axes=0, border="valid"),
    weighted("filter_runs", correlate, "float32", (20, 23), weights(3, 3), stride=7),
    # Pairs: in one launch, through scratch, and after a pass that only makes a border.
    weighted("filter_strips", gaussian, "uint16", (19, 40), 1, nodata=0, dtype="uint16"),
    weighted("filter_strips", gaussian, "float64", (5, 9, 11), (1, 1, 1), nodata=-1, **KEEP),
    weighted("filter_strips", gaussian, "float32", (6, 9, 11), (0.3,) * 3, order=1, nodata=np.nan),
    weighted(
        "filter_runs",
        correlate,
        "float32",
        (9, 14),
        weights(3, 4),
        normalize=True,
        border=(None, "wrap"),
        nodata=np.nan,
        **KEEP,
    ),
]

RESAMPLING_CASES = [
    # Two axes in one launch,
    weighted("tables_strips", resize, "float32", (19, 300), (11, 190)),
    weighted("tables_strips", resize, "uint8", (9, 50, 3), (20, 99), dtype="uint8", **CUBIC, **HWC),
    weighted("tables_strips", adaptive_pool, "float16", (13, 28, 28), 6),
    weighted("tables_strips", resize, "float64", (7, 9, 11), (5, 12), nodata=-1, **HWC),
    # one axis, wide tables in blocks, and copies.
    weighted("tables_runs", resize, "float32", (3, 21), 64, axes=1),
    weighted("tables_runs", resize, "int32", (30, 5), 19, axes=0, **CUBIC),
    weighted("tables_runs", resize, "float32", (70, 1100), (2, 1), method="area"),
    weighted("tables_runs", resize, "float32", (9, 200), (20, 3), nodata=np.nan),
    weighted("gather", resize, "float64", (2, 9, 14), (21, 5), method="nearest"),
    weighted("gather", resize, "bool", (9, 4), 13, method="nearest", axes=0),
]

CASES += FILTER_CASES + RESAMPLING_CASES
LARGE_CASES += FILTER_CASES
MASKED_CASES += [
    weighted("filter_strips", gaussian, "float32", (4, 19, 21), (0.5, 1, 1), **KEEP),
    weighted("filter_runs", correlate, "float32", (19, 21), weights(2, 2)),
    weighted("tables_strips", resize, "float32", (19, 21), (9, 30)),
]

GRADIENT_CASES = [
    # Footprints with indices: of one byte, from tables, in more than one launch, and in a volume.
    gradient("chords", dilate, (2, 13, 24), ball(3)),
    gradient("chords", erode, (9, 17), CHEQUERS, nodata=0),
    gradient("chords", dilate, (6, 37), ball(15), nodata=0, **KEEP),
    gradient("chords", erode, (3, 4, 5), ball(4, 3)[:, :, 1:], axes=(2, 0, 1), dtype="float16"),
    gradient("collect", dilate, (2, 9, 11, 4), ball(2)[1:], axes=(2, 1)),
    # A box's passes, whose indices have different shapes.
    gradient("collect", pool3d, (2, 4, 6, 8), 2),
    # Ranks with one index and with two.
    gradient("network", pool2d, (9, 14), 3, border="wrap", **MEDIAN, **FILTER),
    gradient("network", pool3d, (5, 6, 8), 2, axes=(1, 2, 0), nodata=0, **MEDIAN),
    gradient("search", pool2d, (15, 24), (7, 4), dilation=(1, 2), **quantile(0.3)),
    gradient("tile_quantiles", pool2d, (9, 14), (7, 4), dilation=(1, 2), **MEDIAN, **FILTER),
    gradient("tile_quantiles", focal, (9, 14), ring(1, 2), nodata=0, axes=(1, 0), **quantile(0.7)),
    gradient("tile_majorities", focal, (9, 14), ball(3), border="wrap", **MAJORITY),
    gradient("search", pool3d, (8, 9, 14), 4, mode="majority", padding=1),
    gradient("sorted_indices", pool2d, (40, 36), (20, 18), nodata=0, axes=(1, 0), **MEDIAN),
    gradient("sorted_indices", pool2d, (2, 25, 30), "global", mode="majority"),
    # Long lines, with indices of one byte and of eight. Too few valid cells upset their order.
    gradient("bisect", pool1d, (2, 300), 100, nodata=0, **FILTER),
    gradient("bisect", pool1d, (700, 2), 90, stride=2, dilation=3, padding=100, axes=0),
    gradient("collect", pool1d, (4, 300), 60, nodata=0, min_count=48, **FILTER),
    # Footprints whose cells are counted.
    gradient("footprint_segments", focal, (9, 14), ring(1, 3), mode="max", nodata=0, min_count=9),
    gradient("footprint_segments", focal, (9, 14), ball(2)[1:], mode="avg", border="mirror"),
    # Borders, also those that copy a copy.
    gradient("fold", pool2d, (2, 11, 14), 3, mode="avg", border="mirror", **FILTER),
    gradient("fold", pool3d, (2, 1, 5), (7, 3, 14), mode="sum", border="reflect", **FILTER),
    gradient("fold", pool2d, (6, 7, 2), 5, mode="avg", border="replicate", axes=(0, 1), **FILTER),
    gradient("fold", pool2d, (6, 7), 3, border="constant", cval=7, **FILTER),
    # Sums and means as poolings, unless their divisors differ.
    gradient("shifted", pool2d, (9, 70), (3, 7), stride=1, mode="avg"),
    gradient("strided", pool2d, (9, 16), 2, stride=1, dilation=5, padding=(1, 4), mode="sum"),
    gradient("collect", pool2d, (9, 16), 7, mode="avg", count_include_pad=False, **FILTER),
    gradient("collect", pool3d, (5, 7, 8), (2, 3, 3), stride=2, padding=1, mode="avg", nodata=0),
    gradient("collect", pool3d, (7, 5, 9), 2, mode="avg", ceil_mode=True, axes=(2, 0, 1)),
    gradient("collect", pool3d, (2, 5, 3, 12), "global", mode="avg"),
    # Sums over a long line with a stride, and generated kernels between the passes.
    gradient("collect", pool1d, (2, 400), 150, stride=3, padding=9, mode="sum"),
    gradient("chain", pool2d, (9, 14), 3, mode="avg", nodata=0, **FILTER),
]
#: As large inputs, these have their footprints or windows compiled in.
LARGE_GRADIENT_CASES = GRADIENT_CASES[:7]
