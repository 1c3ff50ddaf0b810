"""The rows of the CPU table. It imports no peer, so that counting instructions stays quick."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import acl_ops


class Case(NamedTuple):
    """`target` is the ratio to the fastest peer that the row should reach."""

    name: str
    function: Callable[..., Any]
    dtype: str
    shapes: list[tuple[int, ...]]
    options: dict[str, Any]
    target: float
    #: Gives an input another layout.
    view: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray

    def inputs(self) -> list[NDArray[Any]]:
        rng = np.random.default_rng(0)
        return [self.view(self._values(rng, shape)) for shape in self.shapes]

    def call(self, inputs: list[NDArray[Any]]) -> Callable[[], Any]:
        return partial(self.function, *inputs, **self.options)

    def _values(self, rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[Any]:
        if self.dtype == "bool":
            return rng.integers(0, 2, shape, np.uint8).astype(bool)
        if np.dtype(self.dtype).kind != "f":
            limits = np.iinfo(self.dtype)
            return rng.integers(max(limits.min, -1020), min(limits.max, 1020), shape, self.dtype)
        x = (rng.random(shape, np.float32) * 200 - 100).astype(self.dtype)
        if self.options.get("nan_policy") == "omit":
            x[x > 80] = np.nan
        return x


def pooling(
    name: str, shape: tuple[int, ...], target: float, dtype: str = "float32", /, **options: Any
) -> Case:
    """`name` starts with the mode, then window/stride/padding or "global"."""
    mode, geometry = name.replace(",", " ").split()[:2]
    if geometry == "global":
        options["kernel_size"] = geometry
    else:
        size, *others = geometry.split("/")
        options["kernel_size"] = tuple(map(int, size.split("×"))) if "×" in size else int(size)
        options |= zip(("stride", "padding"), map(int, others), strict=False)
    return Case(name, acl_ops.pool2d, dtype, [shape], {"mode": mode, **options}, target)


def operator_case(
    name: str, function: str, dtype: str, shapes: list[Any], target: float, **options: Any
) -> Case:
    return Case(name, getattr(acl_ops, function), dtype, shapes, options, target)


HD, UHD, STEM = (1080, 1920), (2160, 3840), (1, 64, 112, 112)

CASES = [
    pooling("max 3/2/1, 1×64×112×112", STEM, 3),
    pooling("max 3/2/1, 16×64×112×112", (16, 64, 112, 112), 2.5),
    pooling("max 3/2/1, 1×112×112×64 NHWC", (1, 112, 112, 64), 3.5, axes=(1, 2)),
    pooling("max 3/2/1, 1×64×112×112, indices", STEM, 20, return_indices=True),
    pooling("max 2/2, 1×64×224×224", (1, 64, 224, 224), 4),
    pooling("avg 2/2, 8×128×56×56", (8, 128, 56, 56), 4),
    pooling("avg 3/1/1, 8×192×35×35", (8, 192, 35, 35), 4),
    pooling("max 5/1/2, 8×256×20×20", (8, 256, 20, 20), 3),
    pooling("max 13/1/6, 1×512×20×20", (1, 512, 20, 20), 5),
    pooling("avg global, 8×2048×7×7", (8, 2048, 7, 7), 1.5),
    pooling("avg 2/2, 2160×3840×3 uint8", (*UHD, 3), 2, "uint8", axes=(0, 1), dtype="uint8"),
    pooling("avg 4/4, 4096×4096", (4096, 4096), 2),
    pooling("avg 4/4, 4096×4096, NaN omitted", (4096, 4096), 50, nan_policy="omit"),
    operator_case("dilate, 1080×1920 uint8", "dilate3x3", "uint8", [HD], 2),
    operator_case("dilate, 2160×3840 uint8", "dilate3x3", "uint8", [UHD], 2),
    operator_case("dilate, 1080×1920×3 uint8", "dilate3x3", "uint8", [(*HD, 3)], 2, axes=(0, 1)),
    operator_case("dilate, 1080×1920 float32", "dilate3x3", "float32", [HD], 2),
    operator_case("dilate ×10, 1080×1920 uint8", "dilate3x3", "uint8", [HD], 2.5, iterations=10),
    operator_case("dilate, 64×64 uint8", "dilate3x3", "uint8", [(64, 64)], 1.5),
    operator_case("Sobel, 1080×1920 uint8", "sobel3x3", "uint8", [HD], 2.2),
    operator_case(
        "polar, 1080×1920 fixed point", "magnitude_phase", "int16", [HD, HD], 3, fixed_point=True
    ),
    operator_case("polar, 1080×1920 int16 to float32", "magnitude_phase", "int16", [HD, HD], 1.5),
    operator_case("polar, 1080×1920 float32", "magnitude_phase", "float32", [HD, HD], 1),
    operator_case("floor, 16 float32", "floor", "float32", [(16,)], 1),
    operator_case("floor, 1080×1920 float32", "floor", "float32", [HD], 1),
    operator_case("floor, 1080×1920 float16", "floor", "float16", [HD], 1),
    operator_case("or, 1080×1920 bool", "logical_or", "bool", [HD, HD], 1),
    operator_case("or, 1080×1920×3 with ×1", "logical_or", "bool", [(*HD, 3), (*HD, 1)], 20),
]

#: Kinds of case that need a kernel or a plan of their own. The sweep times them.
SPECIAL = [
    pooling("max global, 1080×1920 uint8, indices", HD, 1.5, "uint8", return_indices=True),
    pooling("max global, 1080×1920, indices", HD, 1.5, return_indices=True),
    pooling("avg global, 4000×5000 uint8", (4000, 5000), 1.5, "uint8"),
    pooling("rms global, 4000×5000 uint8", (4000, 5000), 1.5, "uint8"),
    pooling("avg global, 1×20,000,003 uint8", (1, 20_000_003), 1.5, "uint8"),
    pooling("avg global, 3 columns of 500,000×8", (500_000, 8), 1.5)._replace(
        view=lambda x: x[:, :3]
    ),
    pooling("avg 31/1/15, 1080×1920 uint8", HD, 1.5, "uint8", dtype="uint8"),
    pooling("avg 301/1/150, 1080×1920 uint8", HD, 1.5, "uint8", dtype="uint8"),
    pooling("avg 101/1/50, 1080×1920 float64", HD, 1.5, "float64"),
    pooling("avg 101×1/1, 1,000,000×2", (10**6, 2), 1.5),
    pooling("avg 1×15/1, 1×200,000 float64", (1, 200_000), 1.5, "float64"),
    pooling("max 31/1, 512×512, dilation 4", (512, 512), 1.5, dilation=4),
    pooling("avg 2/2, 2048×2048 uint16", (2048, 2048), 1.5, "uint16", dtype="uint16"),
    pooling(
        "max 2/2, 1×180×180×64 NHWC float64, indices",
        (1, 180, 180, 64),
        1.5,
        "float64",
        axes=(1, 2),
        return_indices=True,
    ),
    operator_case("Sobel, 400,000×5 uint8", "sobel3x3", "uint8", [(400_000, 5)], 1.2),
    operator_case(
        "polar, 1080×1920 with a column", "magnitude_phase", "float32", [HD, (HD[0], 1)], 1.2
    ),
]


def _with_zeros(x: NDArray[Any]) -> NDArray[Any]:
    """In a tenth of its cells."""
    return x * (np.random.default_rng(1).random(x.shape, np.float32) > 0.1)


def _masked(x: NDArray[Any]) -> NDArray[Any]:
    return np.ma.masked_equal(_with_zeros(x), 0)


def _without_ties(x: NDArray[Any]) -> NDArray[Any]:
    """Three cells of each 2x2 block agree, since libraries break ties differently."""
    x[1::2, ::2] = x[1::2, 1::2] = x[::2, 1::2]
    return x


def _disk(radius: int) -> NDArray[np.bool_]:
    return np.hypot(*np.indices([2 * radius + 1] * 2) - radius) <= radius


def _holed(case: Case) -> Case:
    return case._replace(options=case.options | {"nodata": 0}, view=_with_zeros)


def _volume(case: Case) -> Case:
    return case._replace(function=acl_ops.pool3d)


SCENE = (2048, 2048)
#: Holes or a border should take at most twice the time of the plain call, which is then the peer.
HALF = 0.5

RASTERS = [
    _holed(pooling("avg 2/2, 2048×2048 uint16, nodata", SCENE, 2, "uint16", dtype="uint16")),
    pooling("avg 2/2, 2048×2048 uint16, masked", SCENE, 2, "uint16", dtype="uint16")._replace(
        view=_masked
    ),
    _volume(pooling("avg 2/2, 48×512×512 uint16", (48, 512, 512), 1.5, "uint16", dtype="uint16")),
    _volume(pooling("max 3/2/1, 16 volumes of 32×56×56", (16, 32, 56, 56), 20)),
    pooling("majority 2/2, 2048×2048 uint8", SCENE, 2, "uint8")._replace(view=_without_ties),
    *(
        pooling(f"median {k}/1/{k // 2}, 1080×1920 {dtype}", HD, 1.2, dtype, border="replicate")
        for k, dtype in [(3, "uint8"), (5, "uint16"), (5, "float32"), (15, "uint8")]
    ),
    pooling("std 25/1/12, 2048×2048 uint8", SCENE, 4, "uint8", border="reflect"),
    pooling("std 7/1/3, 2048×2048", SCENE, 2, border="reflect"),
    *(
        operator_case(
            f"moving std of {k}, 2M float64",
            "pool1d",
            "float64",
            [(2_000_000,)],
            1.2,
            mode="std",
            kernel_size=k,
            stride=1,
        )
        for k in (10, 100, 1001)
    ),
    operator_case(
        "disk of 15, 2048×2048 uint8", "dilate", "uint8", [SCENE], 4, footprint=_disk(15)
    ),
    operator_case("disk of 2, 1080×1920 uint8", "dilate", "uint8", [HD], 1.5, footprint=_disk(2)),
    _holed(pooling("avg 4/4, 2048×2048, nodata", SCENE, HALF)),
    _holed(pooling("avg 3/1/1, 2048×2048, nodata", SCENE, HALF)),
    _holed(pooling("avg global, 2048×2048, nodata", SCENE, HALF)),
    _holed(pooling("max 2/2, 2048×2048 int16, nodata", SCENE, HALF, "int16")),
    pooling("avg 3/1/1, 2048×2048, reflected", SCENE, HALF, border="reflect"),
    _holed(operator_case("dilate, 2048×2048 int16, nodata", "dilate3x3", "int16", [SCENE], HALF)),
    _holed(operator_case("Sobel, 2048×2048, nodata", "sobel3x3", "float32", [SCENE], HALF)),
]
