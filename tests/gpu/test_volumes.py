"""The general kernels where the shared suite seldom looks: large windows, masks and extremes."""

import hypothesis
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from gpu.cases import (
    FILTER,
    KEEP,
    PACKED_CASES,
    RASTER_CASES,
    ball,
    check_masked,
    holes_for,
    masked_task,
)
from gpu.test_geometries import check, pick
from internals import force_64_bit_indices, gradient_tasks, task_for

import acl_ops
from acl_ops._backends.gpu.planning import schedules
from acl_ops._backends.gpu.planning.arrays import volume_programs
from acl_ops._core.layout import dense_layouts

BORDERS = [{"border": name} for name in ("replicate", "mirror", "reflect", "wrap")]
BORDERS += [{}, {"border": "constant", "cval": 3}, {"border": "constant", "cval": 7}]
HUGE = 2**31 - 1


def with_holes(rng, shape, dtype, style="plain"):
    """Its `nodata` is 7."""
    x = samples.values(shape, dtype, rng.integers(2**16), style)
    x[holes_for(shape, rng)] = 7
    return x


def schedule_of(task):
    return schedules.schedule(task, dense_layouts(task.operands))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("int16", {"return_indices": True}),
        ("int64", {"mode": "avg"}),
        ("float32", {"mode": "sum"}),
        ("float32", {"mode": "std"}),
        pytest.param("int16", {"mode": "median"}, marks=pytest.mark.slow),
        pytest.param("uint8", {"mode": "majority"}, marks=pytest.mark.slow),
    ],
)
def test_long_windows(gpu_target, dtype, options):
    """Neither geometry nor border is part of a program, so examples are cheap."""
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(10 * gpu_target.examples):
        length, dilation = int(rng.integers(1, 700)), pick(rng, 1, 1, 2, 7)
        size = int(rng.integers(30, 40 + 2 * length // dilation))
        axes = rng.permutation(3).tolist()
        x = with_holes(rng, (2, 3, length, pick(rng, 1, 1, 2)), dtype, pick(rng, "plain", "ties"))
        check(
            gpu_target,
            acl_ops.pool3d,
            x.transpose(*np.argsort(axes), 3).copy(),
            kernel_size=(pick(rng, 1, 2), pick(rng, 1, 1, 2), size),
            stride=(1, 1, pick(rng, 7, 40, size, 1 + 6 * (length > 150))),
            dilation=(1, 1, dilation),
            padding=(0, 0, rng.integers(1, min((size - 1) * dilation, 1024), 2).tolist()),
            ceil_mode=pick(rng, False, True),
            nodata=7,
            min_count=pick(rng, None, size // 2),
            axes=axes,
            **options,
            **({} if "return_indices" in options else pick(rng, *BORDERS)),
        )


def test_a_block_tree_of_spreads_with_64_bit_indices(gpu_target, replanned, monkeypatch):
    """Its states have fields of two sizes, and the host places its levels by their size."""
    force_64_bit_indices(monkeypatch)
    x = samples.values((2, 900), "float32")
    check(gpu_target, acl_ops.pool1d, x, kernel_size=600, mode="std", **FILTER)


@pytest.mark.parametrize("mode", ["max", "sum", "std"])
def test_wide_filters_share_taps_in_runs(gpu_target, mode):
    """Lines shorter than a run, or no multiple of one, and windows longer than their line."""
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(4 * gpu_target.examples):
        sizes = rng.permutation([rng.integers(1, 20), rng.integers(28, 90)]).tolist()
        x = with_holes(rng, rng.integers(1, 30, 2).tolist(), "float32")
        check(
            gpu_target,
            acl_ops.pool2d,
            samples.LAYOUTS[pick(rng, "c", "fortran")](x),
            kernel_size=sizes,
            stride=1,
            padding=pick(rng, "same", [rng.integers(n // 2, n, 2).tolist() for n in sizes]),
            mode=mode,
            nodata=7,
            **pick(rng, *BORDERS),
        )


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_large_footprints(gpu_target, dtype):
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(4 * gpu_target.examples):
        sides = pick(rng, (3, 150), (90, 2), (21, 20), (2, 3, 40), (300,))
        shape = rng.integers(1, np.add(sides, 9)).tolist()
        check(
            gpu_target,
            acl_ops.erode,
            samples.LAYOUTS[pick(rng, "c", "fortran")](with_holes(rng, (2, *shape), dtype)),
            footprint=rng.random(sides) < pick(rng, 0.5, 0.9, 0.99),
            nodata=pick(rng, None, 7),
            **pick(rng, {"border": "valid"}, *BORDERS),
        )


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["max", "avg", "std", "median", "majority", "erode", "closing"])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_programs_for_large_inputs(gpu_target, dtype, mode, as_if_large):
    @samples.examples(gpu_target)
    def each(data):
        if mode in ("erode", "closing"):
            x, options = data.draw(samples.morphologies(gpu_target, dtype))
            check(gpu_target, getattr(acl_ops, mode), x, **options)
        else:
            x, count, options = data.draw(samples.raster_poolings(gpu_target, dtype, mode))
            check(gpu_target, getattr(acl_ops, f"pool{count}d"), x, **options)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["min", "avg", "count", "std", "median", "majority", "dilate"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16", "float32", "int64"])
def test_large_inputs_in_packs(gpu_target, dtype, mode, as_if_large):
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        x = with_holes(rng, (2, 3, rng.integers(3, 12), 128), dtype, pick(rng, "ties", "holes"))
        left = pick(rng, 0, 0, 0, 2, 4, 16)
        x = x[..., left : left + pick(rng, 48, 96, 100)]
        sizes = [pick(rng, 1, 1, 1, 2), *rng.integers(1, 4, 2).tolist()]
        options = pick(rng, *BORDERS[:4], {}) | pick(rng, {}, {"nodata": x.flat[0].item()})
        if mode == "dilate":
            function, options["footprint"] = acl_ops.dilate, ball(pick(rng, 2, 3, 7))
        else:
            strides = pick(rng, 1, 2, sizes, [1, 1, pick(rng, 3, 4)])
            options |= {"kernel_size": sizes, "stride": strides, "padding": "same", "mode": mode}
            function, options["dilation"] = acl_ops.pool3d, (1, 1, pick(rng, 1, 1, 5))
        if rng.integers(4) or mode == "count":
            check(gpu_target, function, x, **options)
        else:
            check_masked(gpu_target, function, x, holes_for(x.shape, rng), **options)


def test_every_majority_of_four_in_packs(gpu_target, as_if_large):
    """255 has the key of a missing cell."""
    windows = np.uint8([0, 1, 2, 7, 255])[np.indices([5] * 4).reshape(2, 2, -1)]
    x = np.tile(windows.transpose(0, 2, 1).reshape(2, -1), (4, 8))
    check(gpu_target, acl_ops.pool2d, x, kernel_size=2, mode="majority", nodata=7)


@pytest.mark.parametrize("case", PACKED_CASES, ids=str)
def test_only_aligned_rows_go_in_packs(case, monkeypatch):
    monkeypatch.setattr(volume_programs, "_LARGE_INPUT", 0)
    task = task_for(case.function, *case.inputs(), **case.options)
    x, y = dense_layouts(task.operands)

    def width(*layouts):
        (launch,) = schedules.schedule(task, layouts).launches
        return dict(launch.program.defines)["WIDTH"]

    assert width(x, y) >= 4
    assert width(x._replace(misalignment=2), y) == 1
    assert width(x, y._replace(misalignment=task.outputs[0].itemsize)) == 1


def test_large_inputs_of_other_sizes_share_a_program():
    def program(shape, **options):
        task = task_for(acl_ops.pool2d, np.empty(shape, np.uint8), mode="median", **options)
        return schedule_of(task).launches[0].program

    large = program((2000, 2001), kernel_size=3, nodata=0, **FILTER)
    assert large == program((7, 1001, 333), kernel_size=3, nodata=255, **FILTER)
    assert large != program((20, 20), kernel_size=3, nodata=0, **FILTER)
    assert program((20, 20), kernel_size=3) == program((9, 9), kernel_size=(2, 3), nodata=1)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["max", "sum", "avg", "count", "var", "median", "majority"])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32"])
def test_pooling_with_a_mask(gpu_target, dtype, mode):
    @samples.examples(gpu_target)
    def each(data):
        x, count, options = data.draw(samples.raster_poolings(gpu_target, dtype, mode))
        shape = x.shape[data.draw(hypothesis.strategies.integers(0, 1)) :]
        mask = data.draw(samples.arrays(gpu_target, shape, "bool"))
        function = getattr(acl_ops, f"pool{count}d")
        # A result that omits all its cells is NaN, which the wrapper of masked arrays sees to.
        options["nan_policy"] = "propagate"
        try:
            masked_task(function, x, **options)
        except ValueError:
            hypothesis.reject()
        check_masked(gpu_target, function, x, np.broadcast_to(mask, x.shape), **options)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
def test_morphology_with_a_mask(gpu_target, dtype):
    @samples.examples(gpu_target)
    def each(data):
        x, options = data.draw(samples.morphologies(gpu_target, dtype))
        mask = data.draw(samples.arrays(gpu_target, x.shape, "bool"))
        try:
            masked_task(acl_ops.opening, x, **options)
        except ValueError:
            hypothesis.reject()
        check_masked(gpu_target, acl_ops.opening, x, mask, **options)


@pytest.mark.parametrize("size", [25, 64, 1000, "global"])
def test_a_deviation_does_not_cancel(gpu_target, size):
    """Heights with noise, a step and a ramp of a few ulp, a wild first cell, and equal cells."""
    noise, cells = np.random.default_rng(0).normal(0, 0.3, 40_000), np.arange(40_000)
    ulp = np.spacing(np.float32(3000))
    wild = np.where(cells == 0, -9999, cells / 40_000 - 0.25)
    lines = [3000 + noise, 3000 + 30 * ulp * (cells % 64 > 31), 3000 + ulp * (cells // 2), wild]
    x = np.float32([*lines, np.full(40_000, 0.1)])
    check(gpu_target, acl_ops.pool1d, x, kernel_size=size, mode="std")


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "avg", "count_include_pad": True},
        {"mode": "avg", "count_include_pad": True, "dtype": "int16"},
        {"mode": "max"},
        {"mode": "median"},
    ],
    ids=str,
)
def test_a_window_of_2_to_the_93_cells(gpu_target, options):
    x = with_holes(np.random.default_rng(0), (3, 4, 5), "int16")
    actual = gpu_target.call(
        acl_ops.pool3d, x, kernel_size=HUGE, padding=HUGE // 2, nodata=7, **options
    )
    expected = reference.pool3d(x, "global", nodata=7, **options)
    if "dtype" in options:
        expected = expected * 0
    elif options["mode"] == "avg":
        share = (x != 7).sum() / float(HUGE) ** 3
        expected = expected._replace(value=expected.value * share, scale=expected.scale * share)
    assert_pooled(gpu_target, actual, expected)


@pytest.mark.slow
def test_huge_strides_dilations_and_counts(gpu_target):
    x = with_holes(np.random.default_rng(0), (3, 4, 5), "int16")
    far = {"kernel_size": 2, "stride": (1, HUGE), "dilation": (HUGE, 1), "nodata": 7}
    for mode in "max", "median":
        check(gpu_target, acl_ops.pool2d, x, padding=((HUGE, 0), 0), mode=mode, **far)
        check(gpu_target, acl_ops.pool2d, x, kernel_size=2, mode=mode, nodata=7, min_count=2**62)


@pytest.mark.parametrize("footprint", ["square", "cross"])
def test_huge_iterations(gpu_target, footprint):
    x = with_holes(np.random.default_rng(0), (9, 14), "int16")
    options = {"footprint": footprint, "border": "wrap", "nodata": 7, **KEEP}
    actual = gpu_target.call(acl_ops.erode3x3, x, iterations=HUGE, **options)
    assert_equal(actual, reference.erode3x3(x, iterations=23, **options))


@pytest.mark.parametrize(
    "mode",
    ["median", *(pytest.param(m, marks=pytest.mark.slow) for m in ("max", "std", "majority"))],
)
def test_bfloat16(mode, queue):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = with_holes(np.random.default_rng(0), (9, 14), "float32").astype(bfloat16)
    options = {"mode": mode, "nodata": 7, "border": "constant", "cval": -2.5, **FILTER, **KEEP}
    actual = acl_ops.pool2d(x, 3, backend="opencl", **options)
    expected = reference.pool2d(x.astype(np.float32), 3, **options)
    assert actual.dtype == bfloat16
    expected = np.float32(getattr(expected, "value", expected))
    np.testing.assert_allclose(actual.astype(np.float32), expected, rtol=2**-8)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.pool2d, {"kernel_size": 2, "mode": "avg"}),
        (acl_ops.pool2d, {"kernel_size": 13, "mode": "std", "border": "wrap", **FILTER, **KEEP}),
        (acl_ops.pool2d, {"kernel_size": 15, "mode": "median", **FILTER}),
        (acl_ops.pool3d, {"kernel_size": 5, **FILTER}),
        (acl_ops.dilate, {"footprint": ball(3)}),
    ],
)
def test_ordinary_windows_take_one_launch_and_no_scratch(function, options):
    x = np.empty((20, 100, 100), np.uint16)
    for make in task_for, masked_task:
        schedule = schedule_of(make(function, x, nodata=0, **options))
        assert (len(schedule.launches), schedule.scratch_bytes) == (1, ())


def test_passes_share_their_scratch():
    x = np.empty((500, 500), np.uint8)
    schedule = schedule_of(task_for(acl_ops.opening, x, footprint=ball(15), iterations=20))
    assert sum(schedule.scratch_bytes) < 5 * x.nbytes


def test_a_composite_of_one_stage_is_planned_as_its_primitive():
    x = np.empty((50, 64), np.uint8)
    pooling = task_for(acl_ops.pool2d, x, kernel_size=5, **FILTER)
    assert schedule_of(task_for(acl_ops.dilate3x3, x, iterations=2)) == schedule_of(pooling)


def test_a_composite_generates_kernels_only_for_its_pointwise_stages():
    task = task_for(acl_ops.opening, np.empty((50, 64), np.uint8), footprint=3, nodata=0, **KEEP)
    assert [launch.kernel for launch in schedule_of(task).launches] == ["box", "box", "chain"]


@pytest.mark.parametrize(
    ("size", "stride", "launches"), [(2, 2, 1), ("global", None, 1), (2, 1, 2)]
)
def test_a_mean_is_spread_at_once_unless_its_planes_overlap(size, stride, launches):
    x = np.empty((40, 40, 40), np.float32)
    _, backward = gradient_tasks(acl_ops.pool3d, x, kernel_size=size, stride=stride, mode="avg")
    assert len(schedule_of(backward).launches) == launches


def test_parameters_fit_what_opencl_promises(monkeypatch):
    for _ in ("narrow", "wide"):
        for case in RASTER_CASES:
            for launch in schedule_of(
                task_for(case.function, *case.inputs(), **case.options)
            ).launches:
                assert len(launch.parameters) + 16 * len(launch.arrays) <= 1024
        force_64_bit_indices(monkeypatch)
