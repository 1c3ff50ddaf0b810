"""Print the fusion table: each chain fused, beside its separate calls, OpenCV and Halide."""

import argparse
from functools import partial
from typing import Any

import numpy as np
from chain_cases import CHAINS, ChainCase
from chain_peers import HALIDE, OPENCV
from cpu_peers import use_threads
from cpu_timing import interleaved

import acl_ops

SHAPES = [(64, 64), (1080, 1920), (2160, 3840)]
HEADER = (
    "| chain | shape | fused, µs | unfused / fused | OpenCV / fused | Halide / fused |\n"
    "|---|---|--:|--:|--:|--:|"
)
#: Of a result's cells. OpenCV's holes have another shape, and its deviations round differently.
MOST_DIFFERING = 0.02


def check_agreement(name: str, ours: Any, theirs: Any) -> None:
    pairs = zip(*(y if isinstance(y, tuple) else [y] for y in (ours, theirs)), strict=True)
    for mine, other in pairs:
        differing = ~np.isclose(mine, other, rtol=2e-3, atol=0.5 / 255 + 1e-6, equal_nan=True)
        assert differing.mean() <= MOST_DIFFERING, f"{name}: {differing.mean():.1%} differ"


def row(case: ChainCase, shape: tuple[int, int], rounds: int) -> str:
    inputs, function = case.inputs(shape), case.function
    peers = [function, OPENCV[function], HALIDE.get(function) if min(shape) >= 128 else None]
    runs = [partial(each, *inputs) for each in (acl_ops.fuse(function), *peers) if each]
    for run in runs[1:]:
        check_agreement(case.name, runs[0](), run())
    ours, *others = interleaved(runs, rounds, 0.02)
    ratios = [f"{time / ours:.2f}" for time in others] + [""] * (len(peers) - len(others))
    return f"| {case.name} | {shape[0]}×{shape[1]} | {ours * 1e6:.0f} | {' | '.join(ratios)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the chains whose name has one of these")
    parser.add_argument("--threads", type=int, default=1, help="for every library")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()

    use_threads(arguments.threads)
    print(f"acl_ops, {acl_ops.config()['isa']}, {arguments.threads} thread(s)", HEADER, sep="\n\n")
    for case in CHAINS:
        if any(word in case.name for word in arguments.words or [""]):
            for shape in SHAPES:
                print(row(case, shape, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
