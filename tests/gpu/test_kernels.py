"""Each way through the kernels, on each kind of array that reaches them."""

import internals
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from gpu.cases import (
    CASES,
    GRADIENT_CASES,
    LARGE_CASES,
    LARGE_GRADIENT_CASES,
    MASKED_CASES,
    GradientCase,
    check_masked,
    correlation_task,
    holes_for,
    masked_task,
    rasters_slow,
    run_task,
)

import acl_ops
from acl_ops._backends.gpu.planning import schedules
from acl_ops._core.layout import dense_layouts

# One for each kernel and file.
FAMILIES = list({(case.family, case.kernel): case for case in CASES}.values())


@pytest.mark.unthinned
@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_kernel_gives_the_reference_result(gpu_target, case):
    with acl_ops.profile() as events:
        case.check(gpu_target)
    assert events[0].kernel.partition(" on ")[0].endswith(case.kernel)


# The sizes of states, and of a launch's chords, change with that of an index.
@pytest.mark.unthinned
@pytest.mark.parametrize("case", rasters_slow(FAMILIES, but=("sliding", "line", "chords")), ids=str)
def test_64_bit_indices(gpu_target, case, replanned, monkeypatch):
    wide = internals.force_64_bit_indices(monkeypatch)
    case.check(gpu_target)
    assert set(wide) == {True}


@pytest.mark.unthinned
@pytest.mark.parametrize("case", GRADIENT_CASES, ids=str)
def test_each_kernel_gives_the_reference_gradient(gpu_target, case):
    case.check(gpu_target)
    halves = (schedules.schedule(task, dense_layouts(task.operands)) for task in case.tasks())
    assert case.kernel in {launch.kernel for half in halves for launch in half.launches}


@pytest.mark.parametrize("case", GRADIENT_CASES, ids=str)
def test_gradients_with_64_bit_indices(gpu_target, case, replanned, monkeypatch):
    wide = internals.force_64_bit_indices(monkeypatch)
    case.check(gpu_target)
    assert set(wide) == {True}


@pytest.mark.unthinned
def test_a_weight_of_zero_ignores_its_cell(gpu_target):
    x = np.float32([[1, np.inf, 2, np.nan, 4]])
    task = correlation_task(x, [[[1, 0, 2]], [[3]]], [(0, 0), (1, 1)], ("wrap", None))
    (actual,) = run_task(gpu_target, task, x)
    assert_equal(actual, np.float32([[np.inf, 15, np.nan, 30, np.nan]]))


@pytest.mark.unthinned
@pytest.mark.parametrize("case", LARGE_CASES + LARGE_GRADIENT_CASES, ids=str)
def test_programs_for_large_inputs(gpu_target, case, as_if_large):
    with acl_ops.profile() as events:
        case.check(gpu_target)
    assert case.kernel in "+".join(event.kernel for event in events) or type(case) is GradientCase


@pytest.mark.unthinned
@pytest.mark.parametrize("case", MASKED_CASES, ids=str)
def test_each_general_kernel_reads_and_writes_a_mask(gpu_target, case):
    (x,) = case.inputs()
    # Any byte but 0 is true, and the mask need not lie as x does.
    mask = np.asfortranarray(holes_for(x.shape, np.random.default_rng(2)) * np.uint8(130))
    check_masked(gpu_target, case.function, x, mask.view(bool), **case.options)
    task = masked_task(case.function, x, **case.options)
    assert schedules.schedule(task, dense_layouts(task.operands)).name.endswith(case.kernel)


@pytest.mark.unthinned
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("start", range(4))
def test_a_crop_is_read_and_written_where_it_lies(gpu_target, dtype, start):
    x = samples.values((2, 21, 75), dtype)[:, :, start : start + 70]
    expected = np.full((2, 21, 77), 7, dtype)
    whole = gpu_target.to_array(expected)
    with acl_ops.profile() as events:
        gpu_target.apply(acl_ops.dilate3x3, gpu_target.to_array(x), out=whole[:, :, 3:73])
    expected[:, :, 3:73] = reference.dilate3x3(x)
    assert_equal(gpu_target.to_numpy(whole), expected)
    assert "shifted" in events[0].kernel


def test_axes_that_do_not_merge_are_staged(gpu_target):
    x = samples.values((3, 3, 3, 3, 5, 6), "float32")[::2, ::2, ::2, ::2]
    options = {"kernel_size": 3, "stride": 2, "padding": 1}
    with acl_ops.profile() as events:
        actual = gpu_target.call(acl_ops.pool2d, x, **options)
    assert_pooled(gpu_target, actual, reference.pool2d(x, **options))
    assert events[0].copied_bytes >= x.nbytes


def test_the_two_outs_may_lie_differently(gpu_target):
    x = samples.values((6, 24), "uint8")
    outs = [gpu_target.to_array(np.zeros(x.shape, np.int16, order)) for order in "CF"]
    gpu_target.apply(acl_ops.sobel3x3, gpu_target.to_array(x), border="mirror", out=tuple(outs))
    for out, expected in zip(outs, reference.sobel3x3(x, border="mirror"), strict=True):
        assert_equal(gpu_target.to_numpy(out), expected)
