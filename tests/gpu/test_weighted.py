"""Weighted sums and gathers: their passes, their tables and their gradients."""

import numpy as np
import pytest
import samples
import weighted_reference
from compare import assert_equal
from gpu.cases import correlation_task, run_task
from gpu.test_geometries import pick
from internals import gradient_tasks, gradients, task_for
from numpy.lib.stride_tricks import sliding_window_view

import acl_ops
from acl_ops._backends.gpu.planning import schedules
from acl_ops._backends.gpu.planning.arrays import volume_programs
from acl_ops._core.layout import dense_layouts

#: NumPy's name for each border.
PAD_MODES = {"replicate": "edge", "mirror": "reflect", "reflect": "symmetric", "wrap": "wrap"}


def schedule_for(function, shape, dtype="float32", **options):
    task = task_for(function, np.broadcast_to(np.zeros((), dtype), shape), **options)
    return schedules.schedule(task, dense_layouts(task.operands))


def programs_of(schedule):
    return [launch.program for launch in schedule.launches]


def random_filter(rng, sides):
    """Factors that share the axes among them. One may have none, and is then a mere number."""
    owners = rng.integers(3, size=len(sides))
    return [rng.integers(-2, 3, np.where(owners == factor, sides, 1)) for factor in range(3)]


def windows_of(x, axes, sides, strides, padding, mode, cval):
    widths = [padding[axes.index(axis)] if axis in axes else (0, 0) for axis in range(x.ndim)]
    steps = (strides[axes.index(axis)] if axis in axes else 1 for axis in range(x.ndim))
    how = {"mode": PAD_MODES[mode]} if cval is None else {"constant_values": cval}
    windows = sliding_window_view(np.pad(x, widths, **how), sides, axes)
    return windows[tuple(slice(None, None, step) for step in steps)]


@pytest.mark.unthinned
@pytest.mark.parametrize("is_large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(("source", "result"), [("float32", "float32"), ("uint8", "int16")])
def test_any_factors_strides_and_borders(
    gpu_target, replanned, monkeypatch, is_large, count, source, result
):
    """Sums of small whole numbers are exact."""
    if is_large:
        monkeypatch.setattr(volume_programs, "_LARGE_INPUT", 0)
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        axes, sides = tuple(rng.permutation(4)[:count].tolist()), rng.integers(1, 6, count).tolist()
        x = rng.integers(0, 50, rng.permutation([*rng.integers(1, 7, 3), 45])).astype(source)
        x = samples.LAYOUTS[pick(rng, "c", "fortran", "flipped", "cropped", "unaligned")](x)
        padding = [(int(rng.integers(side // 2, 9)), side // 2) for side in sides]
        strides = tuple(pick(rng, 1, 1, 1, 2, 3, 5) for _ in sides)
        border = pick(rng, *((mode, None) for mode in PAD_MODES), ("constant", 3))
        a, b, c = factors = random_filter(rng, sides)
        task = correlation_task(x, factors, padding, border, result, axes=axes, strides=strides)

        cells = windows_of(x, axes, sides, strides, padding, *border)
        sums = (cells * (a * b * c)).sum(tuple(range(-count, 0)))
        assert_equal(*run_task(gpu_target, task, x), sums.clip(-32768, 32767).astype(result))


@pytest.mark.unthinned
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.gaussian, {"sigma": 1.5, "border": "mirror"}),
        (acl_ops.gaussian, {"sigma": 1, "stride": 2, "border": "constant", "cval": 0}),
        (acl_ops.correlate, {"weights": [[0, 1, 2], [3, -8, 0]], "border": "wrap"}),
        (acl_ops.resize, {"size": (7, 50), "method": "cubic"}),
        (acl_ops.resize, {"size": (3, 900)}),
        (acl_ops.resize, {"size": (20, 9), "method": "nearest"}),
    ],
    ids=["gaussian", "strided", "dense", "cubic", "wide", "nearest"],
)
def test_a_gradient_is_the_transpose(gpu_target, function, options):
    shape = (11, 14)
    forward, backward = gradient_tasks(function, np.zeros(shape, np.float32), **options)
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    matrix = getattr(weighted_reference, function.__name__)(units, **options)
    slopes = samples.values(forward.outputs[0].shape, "float32", style="plain")
    terms = np.float64(getattr(matrix, "value", matrix)) * slopes

    (actual,) = gradients(gpu_target, function, [np.zeros(shape, np.float32)], [slopes], **options)
    error = abs(actual.ravel() - terms.sum((1, 2)))
    assert (error <= 32 * np.finfo("float32").eps * abs(terms).sum((1, 2))).all()
    kernels = schedules.schedule(backward, dense_layouts(backward.operands)).launches
    assert {launch.kernel for launch in kernels} & {"runs", "strips"}


def test_a_new_sigma_or_size_needs_no_new_program_for_a_small_input():
    blurs = [schedule_for(acl_ops.gaussian, (3, 200, 300), sigma=s) for s in (0.5, 2, 7.3)]
    sizes = [schedule_for(acl_ops.resize, (3, n, 300), size=(224, 160)) for n in (90, 301, 999)]
    for first, *others in blurs, sizes:
        assert all(programs_of(other) == programs_of(first) for other in others)
        assert all(other.tables != first.tables for other in others)


def test_large_inputs_share_a_program_among_filters_of_one_size():
    first, second = (schedule_for(acl_ops.gaussian, (2048, 2048), sigma=s) for s in (1.9, 2.1))
    assert programs_of(first) == programs_of(second)


@pytest.mark.parametrize("holes", [{}, {"nodata": -1}, {"nodata": -1, "keep_missing": True}])
@pytest.mark.parametrize("axes", [(1, 2), (2, 3)], ids=["last", "first"])
def test_a_gaussian_of_planes_is_one_launch(holes, axes):
    schedule = schedule_for(acl_ops.gaussian, (3, 200, 200, 200), sigma=2, axes=axes, **holes)
    assert (len(schedule.launches), schedule.scratch_bytes) == (1, ())


def test_only_sums_in_doubles_need_doubles():
    nearest = schedule_for(acl_ops.resize, (9, 9), "float64", size=5, method="nearest")
    narrow, wide = (schedule_for(acl_ops.resize, (9, 9), x, size=5) for x in ("uint16", "int32"))
    needs = [programs_of(each)[0].needs_doubles for each in (nearest, narrow, wide)]
    assert needs == [False, False, True]


def test_a_difference_of_gaussians_is_one_pass(device_target):
    def difference(x):
        return acl_ops.gaussian(x, 1) - acl_ops.gaussian(x, 1.6)

    x = device_target.to_array(samples.values((40, 70), "float32", style="plain"))
    with acl_ops.profile() as events:
        fused = acl_ops.fuse(difference)(x)
    assert [event.op for event in events] == ["fuse"]
    assert_equal(device_target.to_numpy(fused), device_target.to_numpy(difference(x)))
