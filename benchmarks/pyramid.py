"""A NaN-aware overview pyramid of a Zarr raster beyond the workers' memory, beside Dask's own.

Run as `python benchmarks/pyramid.py`. It needs dask, distributed, zarr and psutil, and 7 GB
in the temporary folder.
"""

import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
import zarr
from distributed import Client, LocalCluster

import acl_ops

WORKERS, WORKER_BYTES = 2, 500 * 10**6
CHUNK = 2048
#: Rasters, in chunks. The second is ten times the first, and 4 times all the workers' memory.
GRIDS = [(4, 6), (12, 20)]
FACTORS = [2, 4, 8, 16, 32]

Method = Callable[[Any, int], Any]


def with_acl_ops(raster: Any, factor: int) -> Any:
    return acl_ops.pool2d(raster, factor, mode="avg", nan_policy="omit", ceil_mode=True)


def with_coarsen(raster: Any, factor: int) -> Any:
    return da.coarsen(quiet_nanmean, raster, {0: factor, 1: factor})


def quiet_nanmean(x: Any, axis: Any = None) -> Any:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmean(x, axis)


def create(path: Path, shape: tuple[int, ...], chunks: tuple[int, ...]) -> Any:
    """Uncompressed, so that neither method waits for a codec."""
    return zarr.create_array(
        path,
        shape=shape,
        chunks=chunks,
        dtype="float32",
        compressors=None,
        overwrite=True,
        config={"write_empty_chunks": True},
    )


def write_raster(path: Path, grid: tuple[int, int]) -> None:
    """Noise in which a tenth of the cells are NaN."""
    rng = np.random.default_rng(0)
    tile = rng.random((CHUNK, CHUNK), np.float32)
    tile[rng.random(tile.shape) < 0.1] = np.nan
    raster = create(path, (grid[0] * CHUNK, grid[1] * CHUNK), tile.shape)
    for number, block in enumerate(np.ndindex(grid)):
        raster.blocks[block] = tile + number


@contextmanager
def peak_memory(pids: list[int]) -> Iterator[list[int]]:
    """Yield a list whose one item follows the largest resident size of any of the processes."""
    processes, peak, done = list(map(psutil.Process, pids)), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], *(process.memory_info().rss for process in processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def store_pyramid(method: Method, raster: Any, folder: Path) -> None:
    levels = [method(raster, factor) for factor in FACTORS]
    targets = [
        create(folder / str(factor), level.shape, level.chunksize)
        for factor, level in zip(FACTORS, levels, strict=True)
    ]
    da.store(levels, targets, lock=False)


def measure(method: Method, source: Path, folder: Path) -> tuple[float, int]:
    """Seconds from the raster on disk to the pyramid on disk, and a worker's peak bytes."""
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        # New workers import their libraries during this.
        store_pyramid(method, da.from_zarr(source)[:CHUNK, : 4 * CHUNK], folder)
        pids = list(client.run(lambda: psutil.Process().pid).values())
        with peak_memory(pids) as peak:
            started = perf_counter()
            store_pyramid(method, da.from_zarr(source), folder)
            return perf_counter() - started, peak[0]


def check_agreement(ours: Path, theirs: Path) -> None:
    for factor in FACTORS:
        a, b = (da.from_zarr(folder / str(factor)) for folder in (ours, theirs))
        if not da.allclose(a, b, rtol=1e-5, equal_nan=True).compute():
            raise SystemExit(f"the pyramids differ at factor {factor}")


def main() -> None:
    print("| raster, GB | acl_ops, s | coarsen, s | ratio | acl_ops, MB | coarsen, MB |")
    print("|---|---|---|---|---|---|")
    for grid in GRIDS:
        with tempfile.TemporaryDirectory() as name, dask.config.set(temporary_directory=name):
            source, first, second = (Path(name, part) for part in ("raster", "ours", "theirs"))
            write_raster(source, grid)
            ours, our_peak = measure(with_acl_ops, source, first)
            theirs, their_peak = measure(with_coarsen, source, second)
            check_agreement(first, second)
        print(
            f"| {grid[0] * grid[1] * CHUNK**2 * 4 / 1e9:.1f} | {ours:.1f} | {theirs:.1f} "
            f"| {theirs / ours:.1f} | {our_peak / 1e6:.0f} | {their_peak / 1e6:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
