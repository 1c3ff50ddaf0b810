"""Bad options of `focal` are refused at once, and by name."""

import numpy as np
import pytest
from calls import RING
from targets.libraries import need

from acl_ops import Spec, focal, plan, pool1d

X, BYTES = np.ones((6, 6), np.float32), np.ones((6, 6), np.uint8)
VALID = {"window": 3, "mode": "mean"}
QUANTILE, LEFT = {"mode": "quantile"}, [[1, 0, 0]]
BAD = [
    ({"window": 0}, ValueError, "window.*from 1.*got 0"),
    ({"window": (3, -1)}, ValueError, "window.*from 1.*got -1"),
    ({"window": [1, 0, 1]}, ValueError, "window.*flat.*as an array"),
    ({"window": [True, True]}, TypeError, "window.*flat.*as an array"),
    ({"window": 3.0}, TypeError, "window.*integers.*3.0"),
    ({"window": None}, TypeError, "window.*integers.*None"),
    ({"window": "global"}, TypeError, "window.*integers.*global"),
    ({"window": ()}, ValueError, r"window.*one to three.*\(\)"),
    ({"window": (1, 1, 1, 1)}, ValueError, "window.*one to three"),
    ({"window": range(10**18)}, ValueError, "window.*one to three"),
    ({"window": (3, 3, 3)}, ValueError, "3 or more dimensions"),
    ({"window": 2**31}, ValueError, "window.*2147483647.*2147483648"),
    ({"window": {"x": 3}}, TypeError, "window={'x': 3}.*DataArray"),
    ({"window": np.array([3, 3])}, ValueError, "window.*0 and 1, got 3.*tuple of sizes"),
    ({"window": [[0.5]]}, ValueError, "window.*0 and 1, got 0.5"),
    ({"window": [[np.nan]]}, ValueError, "window.*0 and 1, got nan"),
    ({"window": [["1"]]}, TypeError, "window.*bool.*dtype <U1"),
    ({"window": [[0, 0]]}, ValueError, r"window.*true cell.*\(1, 2\)"),
    ({"window": [[]]}, ValueError, r"window.*true cell.*\(1, 0\)"),
    ({"window": [[1, 1], [1]]}, ValueError, "window.*inhomogeneous"),
    ({"window": np.ones((1,) * 4)}, ValueError, "window.*three dimensions"),
    ({"window": np.eye(2, 1026)}, ValueError, r"window.*1025.*\(2, 1026\)"),
    ({"window": [[[1] * 1025] * 1025] * 1025}, ValueError, "window.*16777216"),
    ({"window": (1025, 1024), "mode": "median"}, ValueError, r"1048576.*window \(1025, 1024\)"),
    (QUANTILE | {"window": (2**20 + 1,), "q": 0}, ValueError, "1048576.*window.*smaller"),
    ({"window": 2051, "border": "wrap"}, ValueError, "window with a border.*1024.*1025"),
    (
        {"x": BYTES, "window": LEFT, "mode": "max"},
        ValueError,
        "window meets no cell.*uint8.*nodata",
    ),
    ({"anchor": 3}, ValueError, "anchor.*-3 to 2.*got 3"),
    ({"anchor": (0, -4)}, ValueError, "anchor.*-3 to 2.*got -4"),
    ({"anchor": 0.5}, TypeError, "anchor.*integers.*0.5"),
    ({"anchor": "center"}, TypeError, "anchor.*integers.*center"),
    ({"anchor": (0, 0, 0)}, ValueError, r"anchor.*pair.*\(0, 0, 0\)"),
    ({"mode": "average"}, ValueError, "mode.*'mean'.*average"),
    ({"mode": np.mean}, TypeError, "mode.*'mean'"),
    (QUANTILE, ValueError, "q=0.9; got q=None"),
    (QUANTILE | {"q": 90}, ValueError, "q.*0 to 1.*90.*100"),
    (QUANTILE | {"q": -0.1}, ValueError, "q.*0 to 1.*-0.1"),
    (QUANTILE | {"q": np.nan}, ValueError, "q.*0 to 1.*nan"),
    (QUANTILE | {"q": 10**400}, ValueError, "q must"),
    (QUANTILE | {"q": "0.5"}, TypeError, "q.*real number.*'0.5'"),
    (QUANTILE | {"q": (0.1, 0.9)}, TypeError, r"q.*real number.*\(0.1, 0.9\)"),
    (QUANTILE | {"q": 0.5, "dtype": "int8"}, TypeError, "dtype is int8.*float32"),
    ({"q": 0.5}, ValueError, "q=0.5 needs mode='quantile'.*'mean'"),
    ({"ddof": 1}, ValueError, "ddof=1 needs mode 'var' or 'std'.*'mean'"),
    ({"mode": "var", "ddof": -1}, ValueError, "ddof.*from 0.*-1"),
    ({"mode": "var", "ddof": 1.0}, TypeError, "ddof.*integers.*1.0"),
    ({"mode": "var", "ddof": None}, TypeError, "ddof.*integers.*None"),
    ({"border": "valid"}, ValueError, "one of None, .*'wrap', got 'valid'"),
    ({"border": (None, "valid")}, ValueError, "one of None, .*'wrap', got 'valid'"),
    ({"border": "nearest"}, ValueError, "got 'nearest', which is 'replicate' here"),
    ({"border": "nearest"}, ValueError, "border.*replicate.*nearest"),
    ({"border": ("wrap",) * 3}, ValueError, "border must be one border, or a pair"),
    ({"border": "constant"}, ValueError, "cval=0"),
    ({"cval": 0}, ValueError, "cval=0.*constant"),
    ({"min_count": 0}, ValueError, "min_count.*from 1.*got 0"),
    ({"x": BYTES, "mode": "min", "min_count": 3}, ValueError, "min_count=3.*uint8.*nodata"),
    ({"mode": "count", "keep_missing": True}, ValueError, "keep_missing.*count"),
    ({"window": RING, "axes": 0}, TypeError, "axes must be a pair"),
    ({"window": (3,), "axes": (0, 1)}, ValueError, "axes must be one axis"),
    ({"x": np.ones((20, 20, 3), "f4")}, ValueError, r"axes=\(-3, -2\)"),
    ({"x": X.astype(complex)}, TypeError, "complex"),
]


@pytest.mark.parametrize(("options", "error", "words"), BAD)
def test_calls_and_plans_raise_alike(options, error, words):
    options = VALID | options
    x = options.pop("x", X)
    out = np.full(X.shape, 7, BYTES.dtype if x is BYTES else X.dtype)
    # A remembered call must not let a bad twin through.
    focal(X, **VALID), focal(X, 3, "var", ddof=1), focal(X, [1, 1], "mean")
    with pytest.raises(error, match=words) as called:
        focal(x, **options, out=out)
    assert (out == 7).all()
    with pytest.raises(error) as planned:
        plan(focal, x, **options)
    assert str(planned.value) == str(called.value)


def test_the_limits_themselves_are_allowed():
    for window in (1024, 1024), (2**20,), np.eye(1024):
        assert plan(focal, Spec((2**21, 2**21), "f4"), window, "median").outputs
    x = np.float32([3, 1, 2, 8])
    assert focal(x, 2**20, "quantile", q=0.5).tolist() == [2.5] * 4
    assert focal(x, 2**31 - 1, "max", anchor=-1).tolist() == [3, 3, 3, 8]
    assert np.isnan(focal(x, 3, "var", ddof=2**31 - 1)).all()


def test_a_q_that_expects_a_gradient_is_refused():
    torch, jax = need("torch"), need("jax")
    learned = torch.tensor(0.5, requires_grad=True)
    with pytest.raises(TypeError, match=r"q\.detach\(\)"):
        focal(torch.from_numpy(X), 3, "quantile", q=learned)
    assert pool1d(torch.tensor([1.0, 2]), 2, mode="quantile", q=learned.detach()) == 1.5
    with pytest.raises(TypeError, match=r"q .*JAX is tracing"):
        jax.grad(lambda q: focal(jax.numpy.asarray(X), 3, "quantile", q=q).sum())(0.5)
