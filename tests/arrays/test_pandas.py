"""`focal` of pandas' Series and DataFrames: labels, `pd.NA`, mixed columns, and refusals."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
import samples
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import focal, plan

pd = need("pandas")
DAYS = pd.date_range("2024-02-27", periods=9, name="day")
CELLS = samples.values((9, 3), "float64")
SERIES = pd.Series(CELLS[:, 0], DAYS, name="flow")
FRAME = pd.DataFrame(CELLS, DAYS, pd.Index(["a", "b", "a"], name="gauge"))
MIXED = pd.DataFrame(
    {
        "shape": CELLS[:, 0],
        "dtype": np.arange(9, dtype=np.uint8),
        3: pd.array([1, None, None, None, 5, 2, 8, None, 0], "Int32"),
    },
    DAYS,
)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    check = pd.testing.assert_series_equal if actual.ndim == 1 else pd.testing.assert_frame_equal
    check(actual, expected, check_exact=True)


@pytest.mark.parametrize("window", [3, [4], np.array([1, 0, 1, 1])], ids=str)
@pytest.mark.parametrize("axes", [None, 0, "index"])
def test_windows_run_down_the_index_and_the_labels_stay(window, axes):
    expected = focal(CELLS, window, "max", axes=0)
    frame = pd.DataFrame(expected, DAYS, FRAME.columns)
    assert_same(focal(FRAME, window, "max", axes=axes), frame)
    assert_same(focal(SERIES, window, "max", axes=axes), frame.iloc[:, 0].rename("flow"))


def test_subclasses_attributes_and_empty_tables_stay_too():
    class Gauges(pd.DataFrame):
        @property
        def _constructor(self):
            return Gauges

    for frame in FRAME, MIXED, MIXED[[3]], FRAME.iloc[:0], MIXED.iloc[:0], FRAME.iloc[:, :0]:
        x = Gauges(frame.copy())
        x.attrs = {"units": "m"}
        result = focal(x, 1, "max")
        assert_same(result, x)
        assert result.attrs == x.attrs


def test_a_frame_of_one_dtype_is_one_call_and_is_not_copied():
    x = pd.DataFrame(samples.values((50_000, 4), "float64"))
    focal(x, 5, "max")
    tracemalloc.start()
    with acl_ops.profile() as events:
        result = focal(x, 5, "max")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(event.op, event.shape) for event in events] == [("focal", x.shape)]
    assert peak < 1.5 * x.to_numpy().nbytes or events[0].backend != "cpu"
    result.iloc[0, 0] = 7
    assert x.iloc[0, 0] != 7


@pytest.fixture(params=["numpy_nullable", "pyarrow"])
def nullable(request):
    """Makes a Series that can hold `pd.NA`, from its items and the name of a NumPy dtype."""
    if request.param == "pyarrow":
        need("pyarrow")
        return lambda items, dtype: pd.Series(items, dtype=f"{dtype}[pyarrow]")
    return lambda items, dtype: pd.Series(items, dtype=pd.array(np.zeros(0, dtype)).dtype)


@pytest.mark.parametrize(
    ("dtype", "options", "expected", "result"),
    [
        ("int64", {"mode": "max"}, [1, 4, 4, None, 2], "int64"),
        ("int64", {"mode": "mean"}, [1, 2.5, 4, None, 2], "float64"),
        ("uint8", {"mode": "min", "min_count": 2}, [None, 1, None, None, None], "uint8"),
        ("uint8", {"mode": "var", "ddof": 1}, [None, 4.5, None, None, None], "float32"),
        ("float32", {"mode": "count"}, [1, 2, 1, 0, 1], "int64"),
        ("float64", {"mode": "sum", "keep_missing": True}, [1, 5, None, None, 2], "float64"),
        (
            "int16",
            {"mode": "quantile", "q": 0.25, "nodata": 2},
            [1, 1.75, 4, None, None],
            "float32",
        ),
    ],
)
def test_na_is_missing(nullable, dtype, options, expected, result):
    x, expected = nullable([1, 4, None, None, 2], dtype), nullable(expected, result)
    assert_same(focal(x, 2, anchor=-1, **options), expected)
    frame = focal(pd.DataFrame({"a": x, "b": x}), 2, anchor=-1, **options)
    assert_same(frame, pd.DataFrame({"a": expected, "b": expected}))


def test_nullable_bools_and_wide_integers_stay_exact(nullable):
    for dtype, low, high in ("bool", False, True), ("int64", 2**62 + 1, 2**62 + 3):
        x, expected = (nullable(y, dtype) for y in ([low, high, None], [low, high, high]))
        assert_same(focal(x, 2, "max"), expected)
        assert_same(focal(x[:2], 2, "max"), expected[:2])
        assert_same(focal(x.to_frame(), 2, "max"), expected.to_frame())


def test_nan_in_a_plain_column_follows_nan_policy():
    x = pd.Series([1, np.nan, 3])
    assert_equal(focal(x, 2, "mean"), [1, np.nan, np.nan])
    assert_equal(focal(x, 2, "mean", nan_policy="omit"), [1.0, 1, 3])


@pytest.mark.parametrize("mode", ["max", "mean", "count"])
def test_each_of_mixed_columns_has_its_own_dtype(mode):
    expected = pd.DataFrame({label: focal(column, 3, mode) for label, column in MIXED.items()})
    assert_same(focal(MIXED, 3, mode), expected)
    twins = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2)])
    assert_same(focal(MIXED.set_axis(twins, axis=1), 3, mode), expected.set_axis(twins, axis=1))


@pytest.mark.parametrize(
    "x", [SERIES, FRAME, MIXED[3], MIXED], ids=["series", "frame", "NA", "mixed"]
)
@pytest.mark.parametrize("window", [3, np.array([1, 1, 0])], ids=str)
def test_plans_and_fused_functions_keep_the_labels(x, window):
    made, expected = (
        pickle.loads(pickle.dumps(plan(focal, x, window, "min"))),
        focal(x, window, "min"),
    )
    assert made.outputs[0].shape == x.shape
    assert_same(made(x), expected)
    assert_same(acl_ops.fuse(lambda x: focal(x, window, "min") * 2)(x), expected * 2)


@pytest.mark.parametrize(
    ("x", "options", "error", "words"),
    [
        (FRAME, {"window": (3, 3)}, ValueError, r"window must be one size.*\(3, 3\).*to_numpy"),
        (FRAME, {"window": np.eye(3)}, ValueError, r"window must be one size.*shape \(3, 3\)"),
        (SERIES, {"window": [1, 0, 1]}, ValueError, "window .* as an array"),
        (SERIES, {"window": [[1, 0, 1]]}, ValueError, "window must be one size"),
        (SERIES, {"window": "7D"}, TypeError, "window takes integers, got '7D'"),
        (FRAME, {"axes": 1}, ValueError, r"axes must be None or 0, got \(1,\).*x\.T"),
        (FRAME, {"axes": (0, 1)}, ValueError, "axes must be None or 0"),
        (FRAME, {"out": FRAME}, TypeError, "out cannot .*DataFrame.*assign"),
        (SERIES.astype(object), {}, TypeError, "x must hold .* object.*convert_dtypes"),
        (SERIES.astype("category"), {}, TypeError, "x must hold .* category"),
        (DAYS.to_series(), {}, TypeError, "x must hold .* datetime64"),
        (DAYS, {}, TypeError, "would drop the labels.*to_numpy"),
    ],
)
def test_calls_and_plans_raise_alike(x, options, error, words):
    for function in focal, partial(plan, focal):
        with pytest.raises(error, match=words):
            function(x, **{"window": 3, "mode": "max"} | options)


def test_an_error_names_its_column():
    with pytest.raises(TypeError, match=r"select_dtypes.*column 'site'"):
        focal(MIXED.assign(site="weir"), 3, "max")
    with pytest.raises(ValueError, match=r"nodata.*uint8.*column 'dtype'"):
        focal(MIXED, 3, "max", nodata=-1)


def test_a_plan_is_for_its_shape_and_dtypes_and_for_the_index():
    assert plan(focal, MIXED, 3, "count").outputs == (acl_ops.Spec((9, 3), "int64"),)
    assert plan(focal, MIXED, 3, "max").outputs == (acl_ops.Spec((9, 3), object),)
    for other, error in (FRAME, TypeError), (MIXED.iloc[1:], ValueError):
        with pytest.raises(error, match="as planned"):
            plan(focal, MIXED, 3, "max")(other)
    with pytest.raises(ValueError, match="down the index"):
        plan(focal, CELLS, 3, "max")(FRAME)
