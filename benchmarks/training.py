"""Times us inside PyTorch's and JAX's training loops and compilers, beside their own pooling.

    python benchmarks/training.py [--device cuda] [--threads N] [part of a case's name ...]

A figure is the peer's time over ours: the medians of interleaved rounds of back-to-back calls,
after checking that the results agree.
"""

import argparse
import copy
import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from resnet import resnet18
from torch.nn import functional

import acl_ops
from acl_ops.nn import swap_pooling

ROUNDS, SECONDS_A_ROUND = 7, 0.02
#: Channels and side, in batches of so many.
PLANES, BATCHES = [(48, 120), (192, 24), (160, 36)], {"cpu": 3, "cuda": 96}
POOLINGS = {
    "max 3/2/1": ("max", 3, 2, 1),
    "max 5/1/2": ("max", 5, 1, 2),
    "avg 3/1/1": ("avg", 3, 1, 1),
}

Function = Callable[[Any], Any]


class Race(NamedTuple):
    ours: Callable[[], Any]
    peers: list[Callable[[], Any]]
    wait: Callable[[Any], object]


class Case(NamedTuple):
    name: str
    #: For the CPU and for a GPU.
    targets: tuple[float, float]
    #: Takes a shape and a device.
    race: Callable[[tuple[int, ...], str], Race]


def ours(name: str) -> Function:
    mode, size, stride, padding = POOLINGS[name]
    return lambda x: acl_ops.pool2d(x, size, stride=stride, padding=padding, mode=mode)


def pytorchs(name: str) -> Function:
    mode, size, stride, padding = POOLINGS[name]
    pool = functional.max_pool2d if mode == "max" else functional.avg_pool2d
    return lambda x: pool(x, size, stride, padding)


def xlas(name: str) -> Function:
    from jax import lax

    mode, size, stride, padding = POOLINGS[name]
    geometry = (1, 1, size, size), (1, 1, stride, stride), [(0, 0)] * 2 + [(padding, padding)] * 2
    if mode == "max":
        return lambda x: lax.reduce_window(x, -np.inf, lax.max, *geometry)
    return lambda x: lax.reduce_window(x, 0.0, lax.add, *geometry) / size**2


def edges(x: Any) -> Any:
    return acl_ops.magnitude(*acl_ops.sobel3x3(x))


def pytorchs_edges(device: str, channels: int) -> Function:
    along = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=device)
    kernels = [each.repeat(channels, 1, 1, 1) for each in (along, along.T)]

    def convolved(x: Any) -> Any:
        x = functional.pad(x, (1,) * 4, mode="replicate")
        return torch.hypot(*(functional.conv2d(x, each, groups=channels) for each in kernels))

    return convolved


def torch_waiter(device: str) -> Callable[[Any], object]:
    return (lambda _: torch.cuda.synchronize()) if device == "cuda" else id


def training(
    functions: tuple[Function, Function | None], last: bool, shape: tuple[int, ...], device: str
) -> Race:
    x = torch.randn(shape, device=device)
    x = (x.to(torch.bfloat16, memory_format=torch.channels_last) if last else x).requires_grad_()
    function, peer = functions[0], functions[1] or pytorchs_edges(device, shape[1])
    slopes = torch.randn_like(function(x))

    def step(function: Function, x: Any, slopes: Any) -> Any:
        return torch.autograd.grad(function(x), x, slopes)[0]

    # PyTorch's own gradients on CUDA are no oracle for channels-last.
    wide = x[:1].detach().cpu().double().requires_grad_()
    oracle = functions[1] or (lambda x: edges(x))
    expected = step(oracle, wide, slopes[:1].cpu().double())
    actual = step(function, x, slopes)[:1].cpu().double()
    torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-2)
    races = (partial(step, each, x, slopes) for each in (function, peer))
    return Race(next(races), [*races], torch_waiter(device))


def compiled(name: str, shape: tuple[int, ...], device: str) -> Race:
    torch.compiler.reset()
    x = torch.randn(shape, device=device)
    function, peer = (torch.compile(each(name), dynamic=False) for each in (ours, pytorchs))
    torch.testing.assert_close(function(x), peer(x))
    peers = [partial(peer, x), partial(pytorchs(name), x)]
    return Race(partial(function, x), [*peers], torch_waiter(device))


def jitted(name: str, differentiates: bool, shape: tuple[int, ...], device: str) -> Race:
    import jax

    def prepared(function: Function) -> Any:
        return jax.jit(jax.grad(lambda x: (function(x) ** 2).sum()) if differentiates else function)

    x = jax.device_put(torch.randn(shape).numpy(), jax.devices(device)[0])
    function, peer = (partial(prepared(each(name)), x) for each in (ours, xlas))
    np.testing.assert_allclose(function()[0], peer()[0], rtol=1e-4, atol=1e-4)
    return Race(function, [peer], jax.block_until_ready)


def short_floats(name: str, shape: tuple[int, ...], device: str) -> Race:
    short = torch.randn(shape, device=device).bfloat16()
    function, wide = ours(name), short.float()
    torch.testing.assert_close(function(short), function(wide).bfloat16())
    return Race(partial(function, short), [partial(function, wide)], torch_waiter(device))


def cases() -> Iterator[Case]:
    for name in POOLINGS:
        pair = ours(name), pytorchs(name)
        yield Case(f"forward and backward, {name}", (2, 2), partial(training, pair, False))
        yield Case(
            f"the same, channels-last bfloat16, {name}", (1.5, 1.5), partial(training, pair, True)
        )
    others = {
        "global avg": (
            1,
            lambda x: acl_ops.pool2d(x, "global", mode="avg"),
            lambda x: x.mean((2, 3), keepdim=True),
        ),
        "dilate3x3": (2, acl_ops.dilate3x3, lambda x: functional.max_pool2d(x, 3, 1, 1)),
        "Sobel with magnitude": (2, edges, None),
    }
    for name, (target, *pair) in others.items():
        yield Case(
            f"forward and backward, {name}", (target, target), partial(training, pair, False)
        )
    for name in "max 3/2/1", "avg 3/1/1":
        yield Case(f"torch.compile, {name}", (1.5, 1), partial(compiled, name))
    for name in "max 3/2/1", "max 5/1/2":
        yield Case(f"jax.jit, {name}", (1.5, 1), partial(jitted, name, False))
    for name in "max 5/1/2", "avg 3/1/1":
        yield Case(f"jax.grad, {name}", (1, 1), partial(jitted, name, True))
    for name in POOLINGS:
        yield Case(f"bfloat16 beside our float32, {name}", (1, 1), partial(short_floats, name))


def resnet_race(device: str) -> Race:
    original = resnet18().to(device)
    images = torch.randn({"cpu": 4, "cuda": 96}[device], 3, 224, 224, device=device)
    labels = torch.arange(len(images), device=device)

    def step(model: Any) -> None:
        model.zero_grad()
        functional.cross_entropy(model(images), labels).backward()

    ours = swap_pooling(copy.deepcopy(original))
    return Race(partial(step, ours), [partial(step, original)], torch_waiter(device))


def microseconds(race: Race) -> tuple[float, float]:
    """Ours, and the fastest peer's."""

    def timed(call: Callable[[], Any], count: int) -> float:
        started = perf_counter()
        for _ in range(count):
            result = call()
        race.wait(result)
        return (perf_counter() - started) / count

    calls = [race.ours, *race.peers]
    counts = [max(1, int(SECONDS_A_ROUND / min(timed(call, 1), timed(call, 2)))) for call in calls]
    rounds = [list(map(timed, calls, counts)) for _ in range(ROUNDS)]
    own, *peers = (statistics.median(times) * 1e6 for times in zip(*rounds, strict=True))
    return own, min(peers)


def peak_megabytes(call: Callable[[], Any]) -> float:
    torch.cuda.reset_peak_memory_stats()
    call()
    return torch.cuda.max_memory_allocated() / 1e6


def print_row(name: str, target: float, times: list[tuple[float, float]]) -> None:
    cells = [f"{peer / own:.2f} ({own:.0f})" for own, peer in times]
    # Times within 2% count as equal.
    verdict = "met" if all(peer / own >= 0.98 * target for own, peer in times) else "missed"
    padding = [""] * (len(PLANES) - len(cells))
    print("|", " | ".join([name, *cells, *padding, f"{target:g}: {verdict}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=BATCHES, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("names", nargs="*", default=[""])
    asked = parser.parse_args()
    device = asked.device
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if device == "cpu":
        # XLA has no other limit on its threads.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: asked.threads])
    torch.set_num_threads(asked.threads)
    acl_ops.set_num_threads(asked.threads)

    shapes = [(BATCHES[device], channels, side, side) for channels, side in PLANES]
    print("| case |", " | ".join(f"{n}×{c}×{side}²" for n, c, side, _ in shapes), "| target |")
    print("|---|--:|--:|--:|---|")
    for case in cases():
        if any(part in case.name for part in asked.names):
            times = [microseconds(case.race(shape, device)) for shape in shapes]
            print_row(case.name, case.targets[device == "cuda"], times)
    if any(part in "ResNet-18" for part in asked.names):
        race = resnet_race(device)
        print_row("a step of ResNet-18 on 224²", 1, [microseconds(race)])
        if device == "cuda":
            own, peer = map(peak_megabytes, (race.ours, *race.peers))
            print(f"\nIts peak memory: {own:.0f} MB, against {peer:.0f} MB with PyTorch's pooling")


if __name__ == "__main__":
    main()
