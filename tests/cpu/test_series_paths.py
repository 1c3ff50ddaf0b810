"""The kernels that slide a window along a series of floats, and find its gaps themselves."""

import numpy as np
import pytest
import samples
from checks import check_call, check_kernel
from hypothesis import strategies as st

import acl_ops

DTYPES = ["float32", "float64"]


def series(shape, dtype):
    """Long stretches with no gap, lone gaps, a gap wider than a window, and infinities."""
    x = samples.values(shape, dtype, style="plain")
    middle = x[..., shape[-1] // 2 - 800 :]
    middle[..., [3, 700, 701, 905]] = np.nan
    middle[..., 1100:1250] = np.nan
    middle[..., 1400], middle[..., 1420] = np.inf, -np.inf
    return x


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [2, 7, 14, 15, 16, 17, 18, 100, 401])
@pytest.mark.parametrize("mode", ["mean", "sum"])
def test_moving_sums(cpu_target, mode, size, dtype):
    x = series((2, 1803), dtype)
    for options in {"nan_policy": "omit"}, {"min_count": size}, {"min_count": 2, "border": "wrap"}:
        check_kernel("moving", cpu_target, "focal", x, (size,), mode, anchor=-1, **options)
    if dtype == "float64" or size > 400:
        check_kernel("moving", cpu_target, "pool1d", x, size, mode=mode, stride=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [7, 40, 301])
def test_moving_deviations_need_no_sifted_copy(cpu_target, size, dtype):
    x = series((1603,), dtype)
    for kernel, cells, axes in [
        ("series", x, 0),
        ("sliding", np.stack([x, x[::-1], x], 1), 0),
        ("series", np.stack([x, -x]), 1),
    ]:
        options = {"axes": axes, "anchor": -1, "min_count": 5, "ddof": 1}
        with acl_ops.profile() as events:
            check_kernel(f"moments {kernel}", cpu_target, "focal", cells, size, "std", **options)
        assert "sift" not in events[0].kernel or "tiled" in cpu_target.name


@pytest.mark.parametrize("mode", ["mean", "sum", "std", "var"])
def test_random_series(cpu_target, mode, monkeypatch):
    # Other kernels would take the shortest lines.
    monkeypatch.setattr(
        "acl_ops._backends.cpu.planning.reduce.series._is_quickest", lambda *_: True
    )

    @samples.examples(cpu_target)
    def _(data):
        size = data.draw(st.integers(2, 20) | st.integers(2, 300))
        length = data.draw(st.integers(max(size, 16), 2500))
        rows = data.draw(st.integers(1, 3)) if length >= 512 or mode in ("mean", "sum") else 1
        dtype = data.draw(st.sampled_from(DTYPES))
        x = samples.values((rows, length), dtype, style="plain")
        x[:, data.draw(st.lists(st.integers(0, length - 1), max_size=8))] = np.nan
        options = data.draw(
            st.fixed_dictionaries(
                {"anchor": st.integers(0, size - 1)},
                optional={
                    "nan_policy": st.just("omit"),
                    "min_count": st.integers(1, size),
                    "border": st.sampled_from(["replicate", "mirror", "reflect", "wrap"]),
                },
            )
        )
        kernel = "moving" if mode in ("mean", "sum") else "moments series"
        check_kernel(kernel, cpu_target, "focal", x, (size,), mode, **options)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["mean", "std"])
@pytest.mark.parametrize("border", [None, "mirror", "constant"])
def test_series_in_any_layout_give_the_same_bits(cpu_target, mode, border, dtype):
    x = series((2, 1803), dtype)
    options = {"border": border, "min_count": 3} | ({"cval": 0.3} if border == "constant" else {})
    check_call(cpu_target, acl_ops.focal, x, window=(41,), mode=mode, **options)
    expected = acl_ops.focal(x, (41,), mode, **options)
    swapped = x.astype(x.dtype.newbyteorder())
    for view in x.repeat(2, -1)[:, ::2], x[::-1, ::-1].copy()[::-1, ::-1], swapped:
        out = np.empty((2, 3 * 1803), dtype)[:, ::3]
        np.testing.assert_array_equal(acl_ops.focal(view, (41,), mode, **options), expected)
        acl_ops.focal(view, (41,), mode, out=out, **options)
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("count_padding", [False, True])
def test_padding_in_a_mean_of_a_series(cpu_target, count_padding):
    options = {"mode": "avg", "stride": 1, "padding": [(30, 7)], "count_include_pad": count_padding}
    check_kernel("moving", cpu_target, "pool1d", series((1803,), "float64"), 33, **options)


def test_a_very_long_sum_does_not_drift(cpu_target):
    means = acl_ops.focal(np.full(300_000, 0.1), 100_001, "mean", border="wrap")
    assert abs(means - 0.1).max() <= 4 * np.spacing(0.1)
