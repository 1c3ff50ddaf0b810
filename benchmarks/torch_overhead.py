"""What a call on a CPU tensor costs beyond the same call on a NumPy array.

Run as `python benchmarks/torch_overhead.py`.
"""

from collections.abc import Callable
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
import torch

import acl_ops

ROUNDS, CALLS = 40, 1000


def cases() -> dict[str, tuple[Callable[..., Any], list[torch.Tensor]]]:
    image = torch.randint(0, 256, (64, 64), dtype=torch.uint8)
    features = torch.rand(1, 8, 16, 16)
    halve = partial(acl_ops.pool2d, kernel_size=2)
    return {
        "floor, 16 float32": (acl_ops.floor, [torch.rand(16)]),
        "dilate3x3, 64×64 uint8": (acl_ops.dilate3x3, [image]),
        "pool2d, 1×8×16×16": (halve, [features]),
        "the same, channels-last": (halve, [features.to(memory_format=torch.channels_last)]),
        "floor, with out": (acl_ops.floor, [torch.rand(16), torch.empty(16)]),
        "a plan of pool2d": (acl_ops.plan(acl_ops.pool2d, features, 2), [features]),
        "logical_or, two inputs": (acl_ops.logical_or, [image > 99, image < 9]),
        "sobel3x3, two results": (acl_ops.sobel3x3, [image]),
        "magnitude_phase, two of each": (acl_ops.magnitude_phase, [torch.rand(16), torch.rand(16)]),
    }


def best_microseconds(*calls: Callable[[], Any]) -> list[float]:
    rounds = [[timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    return [min(times) / CALLS * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    print("| call | NumPy, µs | PyTorch, µs | extra, µs |")
    print("|---|---|---|---|")
    for name, (function, tensors) in cases().items():
        on_arrays = partial(function, *(x.numpy() for x in tensors))
        on_tensors = partial(function, *tensors)
        np.testing.assert_array_equal(on_tensors(), on_arrays())
        base, ours = best_microseconds(on_arrays, on_tensors)
        figures = (f"{time:.1f}" for time in (base, ours, ours - base))
        print("|", " | ".join([name, *figures]), "|")


if __name__ == "__main__":
    main()
