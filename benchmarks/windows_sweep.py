"""Times `focal` in each mode and dtype as its window grows, on one thread.

    python benchmarks/windows_sweep.py [--chart FILE] [part of a series's name ...]

It prints the nanoseconds that a result takes, each the best of some runs. A *cliff* is a step from
one window to the next that costs over twice what the growth of the window's edge would explain.
"""

import argparse
import timeit
from functools import partial
from itertools import pairwise, product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

import acl_ops

MODES = ["max", "sum", "mean", "rms", "count", "std", "median", "quantile", "majority"]
DTYPES = ["uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
#: For each number of axes, the array's shape and the sides of the windows.
SWEEPS = {
    1: ((1 << 18,), [3, 5, 9, 17, 33, 65, 129, 301, 1001, 3001, 10001]),
    2: ((512, 512), [3, 5, 7, 9, 13, 21, 33, 51, 71, 101]),
    3: ((64, 64, 64), [3, 5, 7, 11, 15, 21]),
}
_RUNS, _CLIFF = 3, 2


def cells(shape: tuple[int, ...], dtype: str, mode: str) -> NDArray[Any]:
    """Noise over the dtype's range, or for a majority twenty classes that are drawn from that."""
    rng = np.random.default_rng(0)
    if "float" in dtype:
        x = rng.normal(size=shape).astype(dtype)
    else:
        x = rng.integers(0, min(np.iinfo(dtype).max, 2**40), shape, dtype)
    return rng.choice(x.flat[:20], shape) if mode == "majority" else x


def series(count: int, mode: str, dtype: str) -> list[float]:
    shape, sides = SWEEPS[count]
    x, options = cells(shape, dtype, mode), {"q": 0.9} if mode == "quantile" else {}
    calls = (
        partial(acl_ops.focal, x, (side,) * count, mode, border="reflect", **options)
        for side in sides
    )
    return [min(timeit.repeat(call, number=1, repeat=_RUNS)) / x.size * 1e9 for call in calls]


def cliffs(count: int, times: list[float]) -> list[int]:
    """The sides at which a series has one. A line's edge does not grow, so it gets a plane's."""
    points = pairwise(zip(SWEEPS[count][1], times, strict=True))
    return [b for (a, old), (b, new) in points if new > _CLIFF * old * (b / a) ** max(count - 1, 1)]


def chart(times: dict[tuple[int, str, str], list[float]], path: str) -> None:
    figure, panels = plt.subplots(
        len(MODES), len(SWEEPS), figsize=(9, 14), sharex="col", sharey="row", layout="constrained"
    )
    for (count, mode, dtype), each in times.items():
        panel = panels[MODES.index(mode), count - 1]
        panel.loglog(SWEEPS[count][1], each, label=dtype, linewidth=1)
        panel.set_title(f"{mode}, {count}-D", fontsize=9)
        panel.tick_params(which="minor", labelbottom=False, labelleft=False)
    for panel, (_, sides) in zip(panels[-1], SWEEPS.values(), strict=True):
        panel.set_xticks(shown := sides[::-1][::2], map(str, shown))
    figure.supxlabel("side of the window")
    figure.supylabel("nanoseconds a result")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    acl_ops.set_num_threads(1)
    times = {}
    for count, mode, dtype in product(SWEEPS, MODES, DTYPES):
        name = f"{count}-D {mode} {dtype}"
        if not arguments.words or any(word in name for word in arguments.words):
            times[count, mode, dtype] = each = series(count, mode, dtype)
            found = "".join(f"  cliff at {side}" for side in cliffs(count, each))
            print(f"{name:22}", *(f"{time:6.1f}" for time in each), found, flush=True)
    if arguments.chart:
        chart(times, arguments.chart)


if __name__ == "__main__":
    main()
