"""The rank kernels where the shared suite seldom looks: many tiles, batches and shared networks."""

import numpy as np
import pytest
import samples
from gpu.cases import FILTER, MAJORITY, MEDIAN, ball, quantile
from gpu.test_geometries import check, pick
from gpu.test_volumes import BORDERS, schedule_of, with_holes
from internals import task_for

import acl_ops
from acl_ops._backends import networks
from acl_ops._backends.gpu.planning.rank import ranks, sorting, tiles


def kernels_of(function, x, **options):
    return [launch.kernel for launch in schedule_of(task_for(function, x, **options)).launches]


@pytest.mark.parametrize("room", [200, 0], ids=["local", "scratch"])
@pytest.mark.parametrize(("mode", "dtype"), [("quantile", "float32"), ("majority", "uint8")])
def test_tiles_of_any_windows(gpu_target, replanned, monkeypatch, mode, dtype, room):
    """No geometry is part of their programs, so examples are cheap."""
    monkeypatch.setattr(ranks, "_NETWORKS", ())
    monkeypatch.setattr(ranks, "_TILE_CELL_COST", 0)
    monkeypatch.setattr(tiles, "_LOCAL_CELLS", room)
    monkeypatch.setattr(tiles, "_LEAST_BUSY_SHARE", 0)
    monkeypatch.setattr(tiles, "_SCRATCH_CELLS", 300)
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(6 * gpu_target.examples):
        sizes, dilations = (
            rng.integers((1, 1, 2), (3, 5, 9)),
            [pick(rng, 1, 1, 2, 3) for _ in range(3)],
        )
        shape = (pick(rng, 1, 3), *(sizes * dilations + rng.integers(0, (3, 12, 20))), 2)
        x = with_holes(rng, shape, dtype, pick(rng, "plain", "ties", "holes"))
        options = {
            "kernel_size": sizes.tolist(),
            "stride": [pick(rng, 1, 1, 1, 2, 3, 6) for _ in sizes],
            "dilation": dilations,
            "padding": pick(rng, "same", [(int(n) - 1, int(n) // 3) for n in sizes]),
            "axes": pick(rng, (1, 2, 3), (3, 1, 2)),
            **pick(rng, {}, {"nodata": 7}),
            **pick(rng, *BORDERS),
            **(quantile(rng.uniform()) if mode == "quantile" else MAJORITY),
        }
        options["ceil_mode"] = options["padding"] != "same" and pick(rng, False, True)
        check(gpu_target, acl_ops.pool3d, samples.LAYOUTS[pick(rng, "c", "fortran")](x), **options)


@pytest.mark.parametrize("values", [2, 12, 256])
def test_a_majority_counts_frequent_and_rare_values(gpu_target, values):
    """255 has the key of a missing cell. The tiles have more windows than a group has threads."""
    rng = np.random.default_rng(values)
    x = (255 - rng.zipf(1.3, 1500) % values).astype(np.uint8)
    x[rng.random(x.shape) < 0.1] = 7
    options = {"window": 1200, "nodata": 7, **MAJORITY}
    assert kernels_of(acl_ops.focal, x, **options) == ["tile_majorities"]
    check(gpu_target, acl_ops.focal, x, **options)


@pytest.mark.parametrize("options", [MEDIAN, MAJORITY], ids=["median", "majority"])
@pytest.mark.parametrize(("size", "kernel"), [(7, "search"), (17, "sorted"), (7, "tile")])
def test_batches(gpu_target, replanned, monkeypatch, options, size, kernel):
    monkeypatch.setattr(ranks, "_TILE_CELL_COST", 0 if kernel == "tile" else 10**6)
    monkeypatch.setattr(ranks, "_MOST_READS", 300 * 49 * 17)
    monkeypatch.setattr(sorting, "_BATCH_KEYS", 300 * 512)
    monkeypatch.setattr(tiles, "_LOCAL_CELLS", 0)
    monkeypatch.setattr(tiles, "_SCRATCH_CELLS", 300)
    monkeypatch.setattr(tiles, "_BATCH_BYTES", 15_000)
    x = with_holes(np.random.default_rng(0), (20, 35), "int16", "ties")
    options = {"kernel_size": size, "nodata": 7, **FILTER, **options}
    check(gpu_target, acl_ops.pool2d, x, **options)
    assert sum(name.startswith(kernel) for name in kernels_of(acl_ops.pool2d, x, **options)) > 1


@pytest.mark.parametrize("seed", range(20))
def test_a_shared_network_finds_the_ranks_of_each_window(seed):
    rng = np.random.default_rng(seed)
    cells = rng.random(rng.integers(1, (3, 8, 8))) < pick(rng, 0.5, 1)
    cells.flat[0] = True
    taps, strides = np.argwhere(cells), (pick(rng, 1, 1, 2), pick(rng, 1, 1, 3))
    lower = int(rng.integers(len(taps)))
    upper, tile = min(lower + 1, len(taps) - 1), pick(rng, (4, 2), (1, 8), (4, 4), (2, 1))
    network = networks.selection(tuple(map(tuple, taps.tolist())), strides, tile, lower, upper)

    x, nodes = rng.integers(0, 50, (2, 16, 32, 200)), {}
    for node, (operation, operands) in network.steps.items():
        compare = {"LESSER": np.minimum, "GREATER": np.maximum}.get(operation)
        nodes[node] = compare(*(nodes[each] for each in operands)) if compare else x[operands]
    assert len(network.choices) == tile[0] * tile[1]
    for window, choice in network.choices.items():
        ranked = np.sort(x[tuple((taps + np.r_[0, np.multiply(window, strides)]).T)], 0)
        assert np.array_equal([nodes[node] for node in choice], ranked[[lower, upper, -1]])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float32", "int64"])
def test_shared_networks_of_any_windows(gpu_target, dtype, as_if_large):
    borders = [{}, *BORDERS[:5], {"border": "constant", "cval": 1}]  # A bool holds no more than 1.
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        x = samples.values((2, *rng.integers(14, 40, 2)), dtype, 0, pick(rng, "plain", "holes"))
        sizes = pick(rng, [6, 5], [1, 30], [27, 1], [4, 7])
        options = {"kernel_size": sizes, "stride": pick(rng, 1, 1, 2, (1, 3)), "padding": "same"}
        options |= pick(rng, MEDIAN, quantile(rng.uniform())) | pick(rng, *borders)
        check(gpu_target, acl_ops.pool2d, samples.LAYOUTS[pick(rng, "c", "fortran")](x), **options)


@pytest.mark.parametrize(
    ("shape", "window", "options", "last"),
    [
        ((2048, 2048), 7, {"border": "mirror"}, "selection"),
        ((2048, 2048), 7, {}, "selection"),
        ((2048, 2048), 7, {"nodata": 0}, "tile_quantiles"),
        ((2048, 2048), ball(20), {}, "tile_quantiles"),
        ((2048, 2048), 301, {}, "tile_quantiles"),
        ((2**22,), 2**20, {}, "tile_quantiles"),
        ((5000, 300, 3), 1001, {"axes": 0}, "tile_quantiles"),
    ],
)
def test_overlapping_windows_are_never_sorted_one_by_one(shape, window, options, last):
    x = np.empty(shape, np.float32)
    *others, final = kernels_of(acl_ops.focal, x, window=window, **MEDIAN, **options)
    assert (final, {*others} - {"tile_quantiles"}) == (last, set())
