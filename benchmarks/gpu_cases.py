"""The GPU benchmark's cases, each with the same work as PyTorch, CuPy and JAX users write it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import chain_cases
import cupy
import cupyx.scipy.ndimage
import jax.numpy as jnp
import torch
from jax import lax
from torch.nn import functional

import acl_ops

Function = Callable[..., Any]


class Case(NamedTuple):
    name: str
    shapes: list[tuple[int, ...]]
    dtype: str
    ours: Function
    torch: Function | None
    cupy: Function | None
    jax: Function | None
    #: The function that `ours` fuses.
    unfused: Function | None = None
    #: Whether `ours` calls `astype`, which tensors lack, and so takes CuPy's arrays.
    casts: bool = False
    #: Whether `torch.compile` is a peer too, if `torch` is.
    compiles: bool = True
    #: The largest difference from the first peer's result that counts as agreement.
    tolerance: float = 0
    #: The share of cells that may differ by more.
    outliers: float = 0
    #: Where the second result, a phase, wraps round.
    turn: float | None = None
    #: Makes an input of a tensor of noise.
    prepare: Function = lambda x: x


def pooling(
    name: str,
    shape: tuple[int, ...],
    mode: str,
    geometry: tuple[int, int, int],
    dtype: str = "float32",
    nhwc: bool = False,
) -> Case:
    size, stride, padding = geometry

    def in_torch(x: Any) -> Any:
        pool = functional.max_pool2d if mode == "max" else functional.avg_pool2d
        if nhwc:
            return pool(x.permute(0, 3, 1, 2), size, stride, padding).permute(0, 2, 3, 1)
        return pool(x, size, stride, padding)

    def per_axis(other: Any, spatial: Any) -> tuple[Any, ...]:
        return (other, spatial, spatial, other) if nhwc else (other, other, spatial, spatial)

    def in_jax(x: Any) -> Any:
        window = per_axis(1, size), per_axis(1, stride), per_axis((0, 0), (padding, padding))
        if mode == "max":
            return lax.reduce_window(x, -math.inf, lax.max, *window)
        return lax.reduce_window(x, 0.0, lax.add, *window) / size**2

    options = {"mode": mode, "stride": stride, "padding": padding, "axes": (1, 2) if nhwc else None}
    ours = partial(acl_ops.pool2d, kernel_size=size, **options)
    return Case(
        name, [shape], dtype, ours, in_torch, None, in_jax, tolerance=1e-5 * (mode != "max")
    )


def global_average(name: str, shape: tuple[int, ...], axes: tuple[int, int]) -> Case:
    def mean(x: Any) -> Any:
        return x.mean(axes, keepdims=True)

    ours = partial(acl_ops.pool2d, kernel_size="global", mode="avg", axes=axes)
    return Case(name, [shape], "float32", ours, mean, mean, mean, tolerance=1e-5)


def dilation(name: str, shape: tuple[int, ...], iterations: int) -> Case:
    size, channels = 2 * iterations + 1, (1,) * (len(shape) - 2)

    def in_torch(x: Any) -> Any:
        # max_pool2d takes no bytes on CUDA.
        for axis in (0, 1):
            padding = [0, 0] * (x.ndim - 1 - axis) + [iterations] * 2
            padded = functional.pad(x, padding)
            x = padded.narrow(axis, 0, shape[axis])
            for shift in range(1, size):
                x = torch.maximum(x, padded.narrow(axis, shift, shape[axis]))
        return x

    window = (size, size, *channels)
    return Case(
        name,
        [shape],
        "uint8",
        partial(acl_ops.dilate3x3, iterations=iterations, axes=(0, 1)),
        in_torch,
        partial(cupyx.scipy.ndimage.maximum_filter, size=window, mode="nearest"),
        lambda x: lax.reduce_window(x, jnp.uint8(0), lax.max, window, (1,) * len(shape), "SAME"),
    )


def _cast(x: Any, dtype: Any) -> Any:
    return x.to(dtype) if isinstance(x, torch.Tensor) else x.astype(dtype)


def _polar(xp: Any, gx: Any, gy: Any) -> tuple[Any, Any]:
    angle = xp.arctan2(gy, gx)
    return xp.hypot(gx, gy), xp.where(angle < 0, angle + 2 * math.pi, angle)


def _polar_codes(xp: Any, gx: Any, gy: Any) -> tuple[Any, Any]:
    x, y = _cast(gx, xp.float32), _cast(gy, xp.float32)
    length = xp.clip(xp.sqrt(x * x + y * y) + 0.5, 0, 32767)
    steps = xp.arctan2(y, x) * (128 / math.pi) + 256.5
    return _cast(length, xp.int16), _cast(_cast(steps, xp.int32) & 255, xp.uint8)


def polar(name: str, fixed_point: bool) -> Case:
    formula = _polar_codes if fixed_point else _polar
    return Case(
        name,
        [(8192, 16384)] * 2,
        "int16" if fixed_point else "float32",
        partial(acl_ops.magnitude_phase, fixed_point=fixed_point),
        lambda gx, gy: formula(torch, gx, gy),
        cupy.fuse(kernel_name="polar")(lambda gx, gy: formula(cupy, gx, gy)),
        lambda gx, gy: formula(jnp, gx, gy),
        tolerance=1 if fixed_point else 1e-5,
        turn=256 if fixed_point else 2 * math.pi,
    )


def elementwise(name: str, function: str, shapes: list[tuple[int, ...]], dtype: str) -> Case:
    ours, in_torch, in_cupy, in_jax = (getattr(xp, function) for xp in (acl_ops, torch, cupy, jnp))
    return Case(name, shapes, dtype, ours, in_torch, in_cupy, in_jax)


NCHW, NHWC = (256, 64, 112, 112), (256, 112, 112, 64)

CASES = [
    pooling("max 3/2/1, 256×64×112×112", NCHW, "max", (3, 2, 1)),
    pooling("max 3/2/1, NHWC", NHWC, "max", (3, 2, 1), nhwc=True),
    pooling("max 3/2/1, float16", NCHW, "max", (3, 2, 1), "float16"),
    pooling("avg 2/2, 256×64×112×112", NCHW, "avg", (2, 2, 0)),
    pooling("avg 2/2, NHWC", NHWC, "avg", (2, 2, 0), nhwc=True),
    global_average("global avg, 1024×2048×7×7", (1024, 2048, 7, 7), (2, 3)),
    dilation("dilate, 16384×16384 uint8", (16384, 16384), 1),
    polar("magnitude_phase, 8192×16384 fixed point", True),
    polar("magnitude_phase, 8192×16384", False),
    elementwise("floor, 2²⁸", "floor", [(2**28,)], "float32"),
    elementwise("logical_or, 2³⁰ bool", "logical_or", [(2**30,)] * 2, "bool"),
    # Shapes that suit the kernels less.
    pooling("max 3/2/1, 256×64×111×111", (256, 64, 111, 111), "max", (3, 2, 1)),
    pooling("avg 3/1/1, 256×192×35×35", (256, 192, 35, 35), "avg", (3, 1, 1)),
    pooling("max 13/1/6, 256×512×20×20", (256, 512, 20, 20), "max", (13, 1, 6)),
    pooling("avg 31/1/15, 16×1×2048×2048", (16, 1, 2048, 2048), "avg", (31, 1, 15)),
    pooling("avg 32/32, 32×1×2048×2048", (32, 1, 2048, 2048), "avg", (32, 32, 0)),
    global_average("global avg, 1024×7×7×2048 NHWC", (1024, 7, 7, 2048), (1, 2)),
    global_average("global avg, 8×3×2048×2048", (8, 3, 2048, 2048), (2, 3)),
    dilation("dilate, 8640×15360×3 uint8", (8640, 15360, 3), 1),
    dilation("dilate, 16383×16383 uint8", (16383, 16383), 1),
    dilation("dilate, 16384×16384 uint8, 10 iterations", (16384, 16384), 10),
]

HOST_CALLS: list[tuple[str, Function, str]] = [
    ("dilate", acl_ops.dilate3x3, "uint8"),
    ("max 3/2/1", partial(acl_ops.pool2d, kernel_size=3, stride=2, padding=1), "float32"),
    ("edge cover, fused", acl_ops.fuse(chain_cases.edge_cover), "uint8"),
]
