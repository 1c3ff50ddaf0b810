"""Times the forward and backward passes of footprints, ranks, volumes, borders and holes.

    python benchmarks/training_filters.py [--device cuda] [part of a case's name ...]

A figure is the peer's time over ours, as in training.py. Gradients are checked against those of
backend="array_api" on the first plane.
"""

import argparse
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional
from training import Race, microseconds, torch_waiter

import acl_ops


class Case(NamedTuple):
    name: str
    shape: tuple[int, ...]
    ours: Callable[..., Any]
    peer_name: str
    peer: Callable[[Any], Any]
    target: float


def disk(radius: int) -> Any:
    return np.hypot(*np.indices([2 * radius + 1] * 2) - radius) <= radius


def filtering(mode: str, side: int, **options: Any) -> Callable[..., Any]:
    return partial(acl_ops.pool2d, kernel_size=side, mode=mode, stride=1, padding="same", **options)


def mirrored(x: Any, side: int) -> Any:
    return functional.pad(x, (side // 2,) * 4, "reflect")


def unfolded_median(side: int, x: Any) -> Any:
    return mirrored(x, side).unfold(2, side, 1).unfold(3, side, 1).flatten(-2).median(-1).values


def mirrored_mean(side: int, x: Any) -> Any:
    return functional.avg_pool2d(mirrored(x, side), side, 1)


def deviation(side: int, x: Any) -> Any:
    return (mirrored_mean(side, x * x) - mirrored_mean(side, x) ** 2).sqrt()


def mean_of_positives(x: Any) -> Any:
    valid = (x != 0).to(x.dtype)
    return functional.avg_pool2d(x * valid, 3, 1, 1) / functional.avg_pool2d(valid, 3, 1, 1)


def cases(device: str) -> list[Case]:
    on_gpu = device == "cuda"
    images = (32, 16, 256, 256) if on_gpu else (1, 4, 256, 256)
    volumes = (24, 16, 64, 64, 64) if on_gpu else (1, 4, 32, 64, 64)
    scene = (8, 1, 512, 512) if on_gpu else (1, 1, 512, 512)
    square, seven = (
        partial(acl_ops.dilate, footprint=11),
        partial(functional.max_pool2d, kernel_size=7, stride=1, padding=3),
    )
    return [
        Case(
            "disk of radius 3",
            images,
            partial(acl_ops.dilate, footprint=disk(3)),
            "max_pool2d of 7",
            seven,
            2,
        ),
        Case(
            "disk of radius 5",
            images,
            partial(acl_ops.dilate, footprint=disk(5)),
            "our square of 11",
            square,
            0.5,
        ),
        Case(
            "median 15",
            scene,
            filtering("median", 15, border="mirror"),
            "unfold and median",
            partial(unfolded_median, 15),
            1 if on_gpu else 10,
        ),
        Case(
            "3-D max 2",
            volumes,
            partial(acl_ops.pool3d, kernel_size=2),
            "max_pool3d",
            partial(functional.max_pool3d, kernel_size=2),
            2,
        ),
        Case(
            "3-D avg 2",
            volumes,
            partial(acl_ops.pool3d, kernel_size=2, mode="avg"),
            "avg_pool3d",
            partial(functional.avg_pool3d, kernel_size=2),
            2,
        ),
        Case(
            "avg 3, mirrored",
            images,
            filtering("avg", 3, border="mirror"),
            "pad and avg_pool2d",
            partial(mirrored_mean, 3),
            2,
        ),
        Case(
            "max 3, mirrored",
            images,
            filtering("max", 3, border="mirror"),
            "pad and max_pool2d",
            lambda x: functional.max_pool2d(mirrored(x, 3), 3, 1),
            1,
        ),
        Case(
            "avg 3, nodata",
            images,
            filtering("avg", 3, nodata=0),
            "two avg_pool2d",
            mean_of_positives,
            1,
        ),
        Case(
            "std 7, mirrored",
            images,
            filtering("std", 7, border="mirror"),
            "two avg_pool2d",
            partial(deviation, 7),
            1,
        ),
    ]


def race(case: Case, device: str) -> Race:
    def step(function: Callable[[Any], Any], x: Any, slopes: Any) -> Any:
        return torch.autograd.grad(function(x), x, slopes)[0]

    x = torch.randn(case.shape, device=device, requires_grad=True)
    slopes = torch.randn_like(case.ours(x))
    corner = x[:1, :1, :64, :64].detach().requires_grad_()
    weights = torch.randn_like(case.ours(corner))
    expected = step(partial(case.ours, backend="array_api"), corner, weights)
    torch.testing.assert_close(step(case.ours, corner, weights), expected, rtol=1e-4, atol=1e-4)
    ours, peer = (partial(step, each, x, slopes) for each in (case.ours, case.peer))
    return Race(ours, [peer], torch_waiter(device))


def seconds_to_compile(device: str) -> float:
    import jax

    x = jax.device_put(np.zeros((256, 256), np.float32), jax.devices(device)[0])
    started = perf_counter()
    jax.jit(jax.grad(lambda x: acl_ops.dilate(x, disk(25)).sum()))(x).block_until_ready()
    return perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("names", nargs="*", default=[""])
    asked = parser.parse_args()
    torch.set_num_threads(1)
    acl_ops.set_num_threads(1)
    print("| case | peer | ours, µs | ratio | target |\n|---|---|--:|--:|--:|")
    for case in cases(asked.device):
        if any(part in case.name for part in asked.names):
            own, peer = microseconds(race(case, asked.device))
            name = f"{case.name}, {'×'.join(map(str, case.shape))}"
            print(
                f"| {name} | {case.peer_name} | {own:.0f} | {peer / own:.2f} | {case.target:g} |",
                flush=True,
            )
    if any(part in "JAX" for part in asked.names):
        seconds = seconds_to_compile(asked.device)
        print(f"\nJAX compiles and runs the gradient of a disk of radius 25 in {seconds:.1f} s")


if __name__ == "__main__":
    main()
