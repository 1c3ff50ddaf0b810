"""Look for cliffs: time many shapes, windows, dtypes and layouts beside the fastest peer."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from cpu_cases import HD, SPECIAL, Case, operator_case, pooling
from cpu_peers import use_threads
from cpu_timing import HEADER, Measured, measure, table_row
from numpy.typing import NDArray

#: About this many elements in every input.
ELEMENTS = 1 << 20
POOLING_TARGET, OTHER_TARGET = 1.5, 1.2
WIDTHS = (3, 5, 7, 8, 13, 16, 28, 33, 64, 127, 256, 513, 1024, 4096, 8192)
CHANNELS = (1, 2, 3, 4, 5, 8, 17, 64, 256, 2048)
WINDOWS = (2, 3, 4, 5, 7, 9, 15, 16, 31, 63)
DTYPES = ("uint8", "int16", "int32", "int64", "float16", "float32", "float64")
VIEWS = {
    "Fortran": np.asfortranarray,
    "crop": lambda x: x[..., 3:-4, 5:-6],
    "every other": lambda x: x[..., ::2, ::2],
    "flipped": lambda x: x[..., ::-1],
    "one row repeated": lambda x: np.broadcast_to(x[..., :1, :], x.shape),
}

Series = Iterator[tuple[object, Case]]


def pool(window: str, shape: tuple[int, ...], dtype: str = "float32", /, **options: object) -> Case:
    name = f"{window}, {'×'.join(map(str, shape))} {dtype} {' '.join(options)}"
    return pooling(name, shape, POOLING_TARGET, dtype, **options)


def other(function: str, dtype: str, *shapes: tuple[int, ...], **options: object) -> Case:
    name = f"{function}, {shapes} {dtype} {options or ''}"
    return operator_case(name, function, dtype, list(shapes), OTHER_TARGET, **options)


def by_width(window: str) -> Series:
    for width in WIDTHS:
        height = min(width, 128)
        yield width, pool(window, (1, max(ELEMENTS // (width * height), 1), height, width))


def by_channels(window: str, last: bool) -> Series:
    for channels in CHANNELS:
        side = int((ELEMENTS / channels) ** 0.5)
        if last:
            yield channels, pool(window, (1, side, side, channels), axes=(1, 2))
        else:
            yield channels, pool(window, (1, channels, side, side))


def by_view(case: Case) -> Series:
    for name, view in VIEWS.items():
        yield name, case._replace(name=f"{case.name} {name}", view=view)


def all_series() -> Iterator[tuple[str, Series]]:
    batch, small = (1, 64, 128, 128), (1, 4, 128, 128)
    for window in ("max 2/2", "max 3/2/1", "avg 3/1/1", "avg global"):
        yield f"{window} by width", by_width(window)
        yield f"{window} by channels, NHWC", by_channels(window, last=True)
    yield "max 3/2/1 by channels, NCHW", by_channels("max 3/2/1", last=False)
    for mode in ("max", "avg"):
        yield f"{mode} k/1 by window", ((k, pool(f"{mode} {k}/1/{k // 2}", small)) for k in WINDOWS)
        yield f"{mode} k/k by window", ((k, pool(f"{mode} {k}/{k}", batch)) for k in WINDOWS)
        yield f"{mode} 5/s by stride", ((s, pool(f"{mode} 5/{s}/2", batch)) for s in range(1, 9))
    for window in ("max 3/2/1", "avg 2/2", "max global"):
        yield f"{window} by dtype", ((d, pool(window, batch, d)) for d in DTYPES)
    yield "3/2/1 by mode", ((m, pool(f"{m} 3/2/1", batch)) for m in ("min", "sum", "avg", "rms"))
    yield "indices by dtype", ((d, pool("max 2/2", batch, d, return_indices=True)) for d in DTYPES)
    for channels in (1, 3):
        shape, options = (1200, 1200, channels), {"axes": (0, 1), "dtype": "uint8"}
        yield (
            f"uint8 means by window, {channels} channel(s)",
            ((k, pool(f"avg {k}/{k}", shape, "uint8", **options)) for k in (2, 3, 4, 5, 8, 16)),
        )
    for function in ("dilate3x3", "sobel3x3"):
        yield (
            f"{function} by width",
            ((w, other(function, "uint8", (ELEMENTS // w, w))) for w in WIDTHS),
        )
        kinds = ("uint8", "int16", "float32", "float64")
        yield f"{function} by dtype", ((d, other(function, d, HD)) for d in kinds)
    for shape in ("square", "cross"):
        yield (
            f"dilate3x3 {shape} by iterations",
            (
                (n, other("dilate3x3", "uint8", HD, iterations=n, footprint=shape))
                for n in (1, 2, 3, 5, 31)
            ),
        )
    yield (
        "floor by size",
        ((n, other("floor", "float32", (n,))) for n in (1, 100, 10**4, 10**6, 10**8 // 2)),
    )
    yield "logical_or by dtype", ((d, other("logical_or", d, HD, HD)) for d in DTYPES)
    partners = {"row": (HD[1],), "column": (HD[0], 1), "one": (1,)}
    yield (
        "logical_or by broadcast",
        ((n, other("logical_or", "bool", HD, s)) for n, s in partners.items()),
    )
    yield "polar by dtype", ((d, other("magnitude_phase", d, HD, HD)) for d in ("uint8", "float64"))
    yield "special kinds", enumerate(SPECIAL)
    yield "max 3/2/1 by layout", by_view(pool("max 3/2/1", batch))
    yield "dilate3x3 by layout", by_view(other("dilate3x3", "uint8", HD))
    yield "floor by layout", by_view(other("floor", "float32", HD))


def at_random(count: int, seed: int) -> Series:
    """Poolings that PyTorch can do too."""
    rng = random.Random(seed)
    for number in range(count):
        mode, dtype = (
            rng.choice(["max", "max", "min", "avg", "avg", "sum", "rms"]),
            rng.choice(DTYPES),
        )
        size, channels = rng.choice(WINDOWS[:8]), rng.choice(CHANNELS)
        height, width = (round(size * 2 ** rng.uniform(0, 8)) for _ in range(2))
        channels = min(channels, max(2 * ELEMENTS // (height * width), 1))
        batch = max(ELEMENTS // (channels * height * width), 1)
        window = f"{size}/{rng.choice([1, 2, 3, size])}/{rng.choice([0, size // 2])}"
        window = "global" if mode in ("max", "avg") and rng.random() < 0.15 else window
        options: dict[str, object] = (
            {"return_indices": True} if mode == "max" and rng.random() < 0.2 else {}
        )
        if rng.random() < 0.35:
            case = pool(
                f"{mode} {window}", (batch, height, width, channels), dtype, axes=(1, 2), **options
            )
        else:
            case = pool(f"{mode} {window}", (batch, channels, height, width), dtype, **options)
            # A batch of up to 4 columns looks channels-last, and is refused without its axes.
            case = case._replace(options=case.options | {"axes": (-2, -1)})
            if rng.random() < 0.2:
                case = case._replace(name=f"{case.name} transposed", view=_transposed_in_memory)
        yield number, case


def _transposed_in_memory(x: NDArray[Any]) -> NDArray[Any]:
    return x.swapaxes(-1, -2).copy().swapaxes(-1, -2)


def print_worst(rows: list[Measured]) -> None:
    for title, badness in [("a peer", lambda r: -r.ratio), ("a copy", lambda r: r.ours / r.copy)]:
        print(f"\nThe ten worst beside {title}:", HEADER, sep="\n\n")
        print(*map(table_row, sorted(rows, key=badness, reverse=True)[:10]), sep="\n")


def draw(series: dict[str, dict[str, Measured]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = 5
    rows = -(-len(series) // columns)
    figure = Figure(figsize=(3.2 * columns, 2.1 * rows), layout="constrained")
    for number, (title, points) in enumerate(series.items(), 1):
        axes = figure.add_subplot(rows, columns, number, yscale="log")
        for label, field in ("acl_ops", "ours"), ("fastest peer", "theirs"):
            times = [getattr(row, field) / row.bytes * 1e9 for row in points.values()]
            axes.plot(list(points), times, ".-", label=label)
        axes.set_title(title, fontsize=9)
        axes.tick_params(which="both", labelsize=7)
        axes.tick_params("x", labelrotation=45)
    figure.axes[0].legend(fontsize=7)
    figure.supylabel("nanoseconds a byte")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the series whose title has one of these")
    parser.add_argument("--chart", type=Path, help="plot the time a byte here")
    parser.add_argument(
        "--random", type=int, metavar="N", help="time so many random poolings instead"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    use_threads(1)
    if arguments.random:
        cases = at_random(arguments.random, arguments.seed)
        return print_worst([measure(case, 3, seconds=0.003) for _, case in cases])
    print("Points short of their target:", HEADER, sep="\n\n")
    results: dict[str, dict[str, Measured]] = {}
    for title, series in all_series():
        if any(word in title for word in arguments.words or [""]):
            for point, case in series:
                row = results.setdefault(title, {})[str(point)] = measure(case, 5, seconds=0.003)
                if not row.verdict.startswith("met"):
                    print(table_row(row), flush=True)
    verdicts = [row.verdict for points in results.values() for row in points.values()]
    missed, lost = map(verdicts.count, ("missed", "LOST"))
    print(f"\n{len(verdicts)} points: {missed} missed, {lost} lost")
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
