"""A call for each way through the GPU kernels, which random shapes would seldom find."""

from typing import Any, NamedTuple

import samples
from compare import assert_matches_reference

from acl_ops import dilate3x3, erode3x3, floor, logical_or, magnitude_phase, pool2d, sobel3x3

WIDE_KERNELS = ("line", "short_planes", "sliding", "patches", "packed_patches")


class Case(NamedTuple):
    #: The end of the name that the profiler gives the last kernel.
    kernel: str
    function: Any
    dtype: str
    shapes: list[tuple[int, ...]]
    options: dict[str, Any]

    def __str__(self):
        words = [self.function.__name__, self.dtype, *self.shapes, *self.options.values()]
        return "-".join(map(str, words)).replace(" ", "")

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


def case(kernel, function, dtype, /, *shapes, **options):
    return Case(kernel, function, dtype, list(shapes), options)


def pool(kernel, dtype, /, shape, size, stride=None, padding=0, **options):
    return case(
        kernel, pool2d, dtype, shape, kernel_size=size, stride=stride, padding=padding, **options
    )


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
    case("arms", dilate3x3, "uint8", (2, 25, 32), footprint="cross", iterations=9, border="valid"),
    # Global pooling: staged, by teams, and through a pyramid.
    pool("short_planes", "float32", (131, 7, 7), "global", mode="avg"),
    pool("short_planes", "float16", (3, 20, 30), "global", **INDICES, **OMIT),
    pool("short_planes", "uint8", (301, 1, 3), "global", mode="sum"),
    pool("line", "float32", (2, 67, 71), "global", mode="avg"),
    pool("line", "float32", (131, 137), "global", mode="avg"),
    pool("line", "float32", (2, 50, 45, 3), "global", **INDICES, **OMIT, **NHWC),
    # Wide windows: side by side, sliding, and sliding over a pyramid.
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
