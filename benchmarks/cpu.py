"""Print the CPU table: each case beside its fastest peer and a copy, after checking the results."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from cpu_cases import CASES, RASTERS
from cpu_peers import peers_of, use_threads
from cpu_raster_peers import raster_peers_of
from cpu_timing import HEADER, Measured, measure, table_row

import acl_ops


def draw(rows: list[Measured], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.24 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b7bba" if row.ratio >= 1 else "#c0392b" for row in rows]
    axes.barh([r.name for r in rows], [r.ratio - 1 for r in rows], left=1, color=colours)
    for place, row in enumerate(rows):
        label = f" {row.ratio:.1f}× {row.peer}"
        axes.text(max(row.ratio, 1), place, label, va="center", fontsize=8)
    axes.set(xscale="log", xlim=(0.7, 4 * max(row.ratio for row in rows)), ylim=(len(rows), -1))
    axes.set(title=title, xlabel="times as fast as the fastest peer")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50], [f"{tick}×" for tick in ticks])
    axes.tick_params(labelsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has one of these")
    parser.add_argument("--rasters", action="store_true", help="the table of rasters and volumes")
    parser.add_argument("--threads", type=int, default=1, help="for every library")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, help="write the times and ratios here")
    parser.add_argument("--chart", type=Path, help="draw the ratios here")
    arguments = parser.parse_args()

    use_threads(arguments.threads)
    title = f"acl_ops, {acl_ops.config()['isa']}, {arguments.threads} thread(s)"
    print(title, HEADER, sep="\n\n")
    rows = []
    cases, find_peers = (RASTERS, raster_peers_of) if arguments.rasters else (CASES, peers_of)
    for case in cases:
        if any(word in case.name for word in arguments.words or [""]):
            rows.append(measure(case, arguments.rounds, 0.01, find_peers))
            print(table_row(rows[-1]), flush=True)
    print(f"\nGeometric mean of peer / ours: {geometric_mean(row.ratio for row in rows):.2f}")
    if arguments.json:
        records = [row._asdict() | {"ratio": row.ratio, "verdict": row.verdict} for row in rows]
        arguments.json.write_text(json.dumps(records, indent=1, ensure_ascii=False), "utf-8")
    if arguments.chart:
        draw(rows, title, arguments.chart)


if __name__ == "__main__":
    main()
