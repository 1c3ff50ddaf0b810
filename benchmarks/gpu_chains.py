"""The GPU benchmark's chains: fused, beside the same function unfused."""

from collections.abc import Callable
from functools import partial
from typing import Any

import chain_cases
import jax.numpy as jnp
import torch
from gpu_cases import Case, Function
from jax import lax
from torch.nn import functional

import acl_ops


def _edges(padded: Any) -> Any:
    down = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    across = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2]) > 900


def _edge_cover_in_torch(image: Any) -> Any:
    padded = functional.pad(image[None].half(), [1] * 4, "replicate")[0]
    marks = (_edges(padded) | (image > 250))[None].half()
    return functional.avg_pool2d(functional.max_pool2d(marks, 3, 1, 1), 8)[0].float()


def _edge_cover_in_jax(image: Any) -> Any:
    marks = _edges(jnp.pad(image.astype(jnp.int16), 1, "edge")) | (image > 250)
    grown = lax.reduce_window(marks, False, lax.bitwise_or, (3, 3), (1, 1), "SAME")
    return lax.reduce_window(grown.astype(jnp.float32), 0.0, lax.add, (8, 8), (8, 8), "VALID") / 64


def _heights(noise: Any) -> Any:
    holes = torch.rand_like(noise) < 0.002
    return torch.where(holes, chain_cases.NODATA, 1000 + noise.cumsum(1))


def _case(
    name: str,
    function: Callable[..., Any],
    dtype: str = "uint8",
    inputs: int = 1,
    *,
    shape: tuple[int, int],
    in_torch: Function | None = None,
    in_jax: Function | None = None,
    **more: Any,
) -> Case:
    title = f"chain: {name}, {shape[0]}×{shape[1]} {dtype}"
    fused = acl_ops.fuse(function)
    return Case(title, [shape] * inputs, dtype, fused, in_torch, None, in_jax, function, **more)


def _cases(shape: tuple[int, int]) -> list[Case]:
    case = partial(_case, shape=shape)
    peers = {"in_torch": _edge_cover_in_torch, "in_jax": _edge_cover_in_jax}
    angles = {"prepare": _heights, "tolerance": 1e-3, "turn": 360}
    return [
        case("edge cover", chain_cases.edge_cover, **peers),
        case("motion", chain_cases.motion, inputs=2, casts=True),
        # A pixel that lies on its threshold goes by the last bit of a deviation.
        case("Sauvola", chain_cases.sauvola, outliers=1e-5),
        case("slope and aspect", chain_cases.terrain, "float32", **angles),
    ]


CASES = [
    *_cases((8192, 12288)),
    _case("edge cover", chain_cases.edge_cover, shape=(8191, 12287)),
    *_cases((1080, 1920)),
]
