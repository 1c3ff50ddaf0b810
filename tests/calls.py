"""One call for each family of kernels, for tests of what all of them must do."""

from typing import Any, NamedTuple

import samples

import acl_ops


class Call(NamedTuple):
    name: str
    function: Any
    dtypes: tuple[str, ...]
    options: dict[str, Any]

    def inputs(self, shape):
        return [samples.values(shape, dtype, seed) for seed, dtype in enumerate(self.dtypes)]

    def __call__(self, *inputs, **more):
        return self.function(*inputs, **self.options, **more)


def _call(name, function, *dtypes, **options):
    return Call(name, function, dtypes, options)


_HALVING = {"kernel_size": 3, "stride": 2, "padding": 1}
FILTER = {"stride": 1, "padding": "same"}
DISK = [[0, 1, 1, 1, 0], *[[1] * 5] * 3, [0, 1, 1, 1, 0]]
RING = [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
SKEWED = [[1, 0, -2], [3, 5, 1]]

#: The calls that need a cell along each axis, since their results have a size of their own.
RESAMPLING = [
    _call("shrink", acl_ops.resize, "uint8", size=(5, 7), dtype="uint8"),
    _call("enlarge", acl_ops.resize, "float32", size=(23, 70), method="cubic"),
    _call("nearest", acl_ops.resize, "int16", size=(4, 45), method="nearest"),
    _call("adaptive", acl_ops.adaptive_pool, "float32", size=(5, 4)),
]

CALLS = [
    _call("floor", acl_ops.floor, "float32"),
    _call("or", acl_ops.logical_or, "bool", "bool"),
    _call("and", acl_ops.logical_and, "float32", "int16"),
    _call("not", acl_ops.logical_not, "uint8"),
    _call("max", acl_ops.pool2d, "float32", **_HALVING),
    _call("indices", acl_ops.pool2d, "float32", **_HALVING, return_indices=True),
    _call("avg", acl_ops.pool2d, "float32", kernel_size=3, stride=1, padding=1, mode="avg"),
    _call(
        "mean", acl_ops.pool2d, "uint8", kernel_size=2, mode="avg", ceil_mode=True, dtype="uint8"
    ),
    _call("wide", acl_ops.pool2d, "float32", kernel_size=21, stride=1, padding=10, mode="sum"),
    _call("global", acl_ops.pool2d, "float32", kernel_size="global", mode="rms"),
    _call("dilate", acl_ops.dilate3x3, "uint8"),
    _call("cross", acl_ops.erode3x3, "int16", footprint="cross", iterations=3),
    _call("sobel", acl_ops.sobel3x3, "uint8", border="mirror"),
    _call("polar", acl_ops.magnitude_phase, "float32", "float32"),
    _call("codes", acl_ops.magnitude_phase, "int16", "int16", fixed_point=True),
    _call("gaussian", acl_ops.gaussian, "float32", sigma=0.75),
    _call("weights", acl_ops.correlate, "uint8", weights=SKEWED, stride=(1, 2), border="mirror"),
    _call("disk mean", acl_ops.focal, "uint8", window=DISK, mode="mean"),
    _call("trailing std", acl_ops.focal, "float32", window=(1, 4), mode="std", anchor=-1, ddof=1),
    *RESAMPLING,
]

#: The same for the CPU's chains, which read some tiles in place and stage the others.
CHAINS = [
    _call("holed mean", acl_ops.pool2d, "uint16", kernel_size=2, mode="avg", nodata=0),
    _call("block mean", acl_ops.pool2d, "float32", kernel_size=2, mode="avg", nan_policy="omit"),
    _call("holed max", acl_ops.pool2d, "int16", kernel_size=2, nodata=1),
    _call("reflected", acl_ops.pool2d, "float32", kernel_size=3, **FILTER, border="reflect"),
    _call("majority", acl_ops.pool2d, "uint8", kernel_size=2, mode="majority"),
    _call("median", acl_ops.pool2d, "uint8", kernel_size=3, stride=1, mode="median"),
    _call("wide median", acl_ops.pool2d, "uint8", kernel_size=11, **FILTER, mode="median"),
    _call("std", acl_ops.pool2d, "float32", kernel_size=3, stride=2, mode="std"),
    _call("disk", acl_ops.dilate, "uint8", footprint=DISK),
    _call("holed sobel", acl_ops.sobel3x3, "float32", nodata=1, border="valid"),
    _call("holed quantile", acl_ops.focal, "int16", window=DISK, mode="quantile", q=0.3, nodata=1),
    _call("ring", acl_ops.focal, "float32", window=RING, mode="var"),
    _call("pyramid", acl_ops.gaussian, "uint8", sigma=1, stride=2, dtype="uint8"),
]


def _pooling(name, size, **options):
    return _call(name, acl_ops.pool2d, "float32", kernel_size=size, **options)


def _focal(name, window, mode, **options):
    return _call(name, acl_ops.focal, "float32", window=window, mode=mode, **options)


#: Each way to a gradient, and to a graph.
DIFFERENTIABLE = [
    _pooling("max", 3, stride=2, padding=1),
    _pooling("min", (2, 3), mode="min", stride=(1, 2), padding=(0, 1), dilation=2, ceil_mode=True),
    _pooling("max omit", 3, stride=2, padding="same", nan_policy="omit"),
    _pooling("indices", 3, stride=1, padding=1, return_indices=True),
    _pooling("wide max", 11, stride=1, padding=5),
    _pooling("global max", "global"),
    _pooling("avg", 3, stride=1, padding=1, mode="avg"),
    _pooling(
        "uneven avg", 3, stride=2, padding=1, mode="avg", ceil_mode=True, count_include_pad=False
    ),
    _pooling("avg omit", 2, stride=3, padding="same_lower", mode="avg", nan_policy="omit"),
    _pooling("wide sum", 11, stride=1, padding=5, mode="sum"),
    _pooling("global avg", "global", mode="avg"),
    _pooling("rms", 3, stride=2, mode="rms"),
    _focal("corner mean", [[1, 1], [0, 1]], "mean"),
    _pooling("quantile", 2, padding=1, mode="quantile", q=0.9),
    _call("dilate", acl_ops.dilate3x3, "float32"),
    _call("framed", acl_ops.dilate3x3, "float32", iterations=2, border="constant", cval=1),
    _call("valid", acl_ops.erode3x3, "float32", iterations=2, border="valid"),
    _call("cross", acl_ops.erode3x3, "float32", footprint="cross", iterations=4),
    _call(
        "framed cross", acl_ops.dilate3x3, "float32", footprint="cross", border="constant", cval=0
    ),
    _call("sobel", acl_ops.sobel3x3, "float32"),
    _call("mirrored sobel", acl_ops.sobel3x3, "float32", border="mirror"),
    _call("polar", acl_ops.magnitude_phase, "float32", "float32", degrees=True),
    _call("l1", acl_ops.magnitude, "float32", "float32", norm="l1"),
    _call("gaussian", acl_ops.gaussian, "float32", sigma=(0.5, 0.8), stride=(2, 1)),
    _call("weights", acl_ops.correlate, "float32", weights=SKEWED, border="constant", cval=1),
    _call("linear", acl_ops.resize, "float32", size=(5, 17)),
    _call("nearest", acl_ops.resize, "float32", size=(17, 5), method="nearest"),
    _call("adaptive avg", acl_ops.adaptive_pool, "float32", size=(3, 4)),
]

#: Each way to a gradient and to a graph with holes, borders, footprints and other axes. Cells
#: that are 1 are missing.
RASTER = [
    _call("line", acl_ops.pool1d, "float32", **_HALVING),
    _call("line avg", acl_ops.pool1d, "float32", **_HALVING, mode="avg", axes=-2),
    _call("volume", acl_ops.pool3d, "float32", **_HALVING, mode="min"),
    _call("volume avg", acl_ops.pool3d, "float32", **_HALVING, mode="avg", ceil_mode=True),
    _pooling("wrapped max", 4, stride=2, padding="same", border="wrap"),
    _pooling("mirrored avg", 3, stride=2, padding=2, mode="avg", border="mirror", ceil_mode=True),
    _pooling("framed sum", 3, **FILTER, mode="sum", border="constant", cval=2),
    _pooling("holed max", 3, **FILTER, nodata=1, keep_missing=True, return_indices=True),
    _pooling("holed avg", 3, **FILTER, mode="avg", nodata=1, min_count=6, border="reflect"),
    _pooling("std", 3, stride=2, padding=1, mode="std", nodata=1),
    _pooling("global var", "global", mode="var", nodata=1),
    _pooling("median", (2, 3), **FILTER, mode="median", border="replicate"),
    _pooling("global median", "global", mode="median", nodata=1),
    _pooling("majority", 3, stride=2, padding=1, mode="majority", nodata=1),
    _focal("holed quantile", DISK, "quantile", q=0.7310585786300049, nodata=1),
    _focal("trailing std", (4,), "std", anchor=-1, ddof=1),
    _pooling("sample var", "global", mode="var", ddof=1),
    _focal("ring", RING, "sum"),
    _focal("ring max", RING, "max", border=(None, "wrap")),
    _focal("skewed rms", [[1, 1, 0], [0, 0, 1]], "rms", anchor=0, border="reflect"),
    _call("disk", acl_ops.dilate, "float32", footprint=DISK),
    _call("holed opening", acl_ops.opening, "float32", footprint=[[1, 0], [1, 1]], nodata=1),
    _call("even box", acl_ops.closing, "float32", footprint=2, iterations=2, border="valid"),
    _call("torus", acl_ops.erode3x3, "float32", footprint="cross", iterations=3, border="wrap"),
    _call("holed sobel", acl_ops.sobel3x3, "float32", nodata=1, border="wrap"),
    _pooling("cylinder", 3, stride=2, padding=1, mode="avg", border=(None, "wrap"), ceil_mode=True),
    _pooling("mixed max", 4, stride=2, padding="same", border=("constant", "mirror"), cval=2),
    _pooling("far border", 2, padding=3, mode="sum", border="reflect"),
    _call("mixed opening", acl_ops.opening, "float32", footprint=DISK, border=(None, "wrap")),
    _call("mixed sobel", acl_ops.sobel3x3, "float32", border=("replicate", "wrap")),
    _call("filled", acl_ops.gaussian, "float32", sigma=0.5, nodata=1, border=(None, "wrap")),
    _call("holed slope", acl_ops.gaussian, "float32", sigma=(0, 0.4), order=1, nodata=1),
    _call("holed area", acl_ops.resize, "float32", size=(2, 5, 9), method="area", nodata=1),
    _call("cubic", acl_ops.resize, "float32", size=(19, 5), method="cubic", antialias=False),
    _call(
        "adaptive max", acl_ops.adaptive_pool, "float32", size=3, mode="max", return_indices=True
    ),
    _call("holed adaptive", acl_ops.adaptive_pool, "float32", size=(5, 3), mode="min", nodata=1),
]
