"""Random windows where the shared suite seldom looks: rows of many packs, and long windows."""

import numpy as np
import pytest
import reference
import samples
from compare import assert_pooled

import acl_ops


def check(target, function, x, **options):
    try:
        expected = getattr(reference, function.__name__)(x, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"padding|valid|meets no cell"):
            target.call(function, x, **options)
    else:
        assert_pooled(target, target.call(function, x, **options), expected)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def aligned_image(rng, dtype):
    rows, packs = rng.integers(1, 20), rng.integers(1, 4)
    shape = pick(rng, *[(2, rows, 48 * packs, 1)] * 3, (1, rows, 16 * packs, 3), (2, rows, 5, 16))
    return samples.values(shape, dtype, rng.integers(2**16), pick(rng, "plain", "ties", "holes"))


def cropped_image(rng, dtype):
    rows, left, columns = rng.integers((1, 0, 90), (30, 17, 200))
    style = pick(rng, "plain", "ties", "holes")
    shape = (2, rows, left + columns, pick(rng, 1, 1, 1, 3))
    return samples.values(shape, dtype, rng.integers(2**16), style)[:, :, left:]


@pytest.mark.parametrize("image", [aligned_image, cropped_image], ids=["aligned", "cropped"])
@pytest.mark.parametrize("dtype", samples.REAL)
def test_small_windows_on_long_rows(gpu_target, dtype, image):
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        sizes, mode = rng.integers(1, 6, 2).tolist(), pick(rng, "max", "min", "sum", "avg", "rms")
        strides = [pick(rng, 1, 1, 2, 2, 3, 4) for _ in sizes]
        check(
            gpu_target,
            acl_ops.pool2d,
            image(rng, dtype),
            kernel_size=sizes,
            stride=strides,
            dilation=pick(rng, 1, 1, 2),
            padding=pick(rng, "same", "same_lower"),
            count_include_pad=pick(rng, False, True),
            mode=mode,
            nan_policy=pick(rng, "propagate", "omit"),
            return_indices=mode in ("max", "min") and pick(rng, False, True),
            axes=pick(rng, (1, 2), (1, 2), (2, 1)),
        )
        function = pick(rng, acl_ops.dilate3x3, acl_ops.erode3x3, acl_ops.sobel3x3)
        options = pick(rng, {}, {"border": "mirror"}, {"border": "constant", "cval": 1})
        if function is not acl_ops.sobel3x3:
            options["iterations"] = pick(rng, 1, 1, 2, 4, 8)
            options["footprint"] = pick(rng, "square", "square", "cross")
        check(gpu_target, function, image(rng, dtype), axes=(1, 2), **options)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("int16", {"return_indices": True}),
        ("int16", {"mode": "sum"}),
        ("float32", {"mode": "avg", "count_include_pad": True}),
    ],
)
def test_long_windows(gpu_target, dtype, options):
    """Their geometry is no part of the program, so examples are cheap."""
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(60):
        length, dilation = int(rng.integers(1, 1500)), pick(rng, 1, 1, 2, 7)
        size = int(rng.integers(14, 20 + 2 * length // dilation))
        padding = rng.integers(0, (size - 1) * dilation, 2).tolist()
        axes = pick(rng, (0, 1), (1, 0))
        x = samples.values((2, length)[:: 1 if axes == (0, 1) else -1], dtype, length)
        check(
            gpu_target,
            acl_ops.pool2d,
            x,
            kernel_size=(pick(rng, 1, 2), size),
            stride=(1, pick(rng, 1, 3, 40, size)),
            dilation=(1, dilation),
            padding=(0, padding),
            ceil_mode=pick(rng, False, True),
            axes=axes,
            **options,
        )


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_wide_windows_on_both_axes(gpu_target, dtype):
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        sizes, mode = rng.integers(14, 36, 2).tolist(), pick(rng, "max", "min", "sum", "avg")
        shape = (2, *rng.integers(40, 100, 2).tolist(), pick(rng, 1, 1, 1, 3, 8))
        check(
            gpu_target,
            acl_ops.pool2d,
            samples.values(shape, dtype, rng.integers(2**16), pick(rng, "plain", "ties")),
            kernel_size=sizes,
            stride=pick(rng, 1, 1, 2, (3, 1), sizes),
            dilation=pick(rng, 1, 1, 1, 2),
            padding="same",
            mode=mode,
            return_indices=mode == "min",
            axes=pick(rng, (1, 2), (2, 1)),
        )


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_wild_cell_reaches_only_its_own_wide_windows(gpu_target, value):
    x = samples.values((70, 90), "float32")
    x[33, 41] = value
    check(gpu_target, acl_ops.pool2d, x, kernel_size=(17, 31), stride=1, padding=8, mode="avg")
