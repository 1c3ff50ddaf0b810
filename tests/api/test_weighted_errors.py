"""Bad options of the weighted filters and of resampling are refused at once, and by name."""

import numpy as np
import pytest
from targets.libraries import need

import acl_ops
from acl_ops import adaptive_pool, correlate, gaussian, resize

X, BYTES = np.ones((6, 6), np.float32), np.ones((6, 6), np.uint8)
VALID = {
    correlate: {"weights": [1, 2]},
    gaussian: {"sigma": 1},
    resize: {"size": 4},
    adaptive_pool: {"size": 4},
}
FILTERS = [
    ({"stride": 0}, ValueError, "stride.*from 1.*got 0"),
    ({"stride": 1.5}, TypeError, "stride.*integers.*1.5"),
    ({"stride": (1, 1, 1)}, ValueError, r"stride.*\(1, 1, 1\)"),
    ({"stride": 2, "keep_missing": True}, ValueError, "keep_missing.*stride=1"),
    ({"border": "nearest"}, ValueError, "border.*replicate.*nearest"),
    ({"border": ("wrap",) * 3}, ValueError, "border must be one border"),
    ({"border": "constant"}, ValueError, "cval=0"),
    ({"cval": 0}, ValueError, "cval=0.*constant"),
    ({"nodata": "0"}, TypeError, "nodata"),
    ({"dtype": "uint8"}, TypeError, "dtype is uint8.*float32"),
]
SIZES = [
    ({"size": 0}, ValueError, "size.*from 1.*got 0"),
    ({"size": (3, -1)}, ValueError, "size.*got -1"),
    ({"size": 0.5}, TypeError, "size.*integers.*0.5"),
    ({"size": (None, 3)}, TypeError, "size.*None"),
    ({"size": ()}, ValueError, "size.*one to three"),
    ({"size": (1, 1, 1, 1)}, ValueError, "size.*one to three"),
    ({"size": (2, 2, 2)}, ValueError, "3 or more dimensions"),
    ({"size": 2**31}, ValueError, "size.*2147483647"),
    ({"size": 2**31 - 1}, ValueError, "smaller size"),
    ({"size": (3,), "axes": (0, 1)}, ValueError, "axes must be one axis"),
    ({"axes": (0, -2)}, ValueError, "axes.*different"),
    ({"x": X[:0]}, ValueError, r"a cell along.*\(0, 6\)"),
    ({"x": np.ones((20, 20, 3), "f4")}, ValueError, r"axes=\(-3, -2\)"),
    ({"x": X.astype(complex)}, TypeError, "complex"),
]
BAD = {
    correlate: [
        *FILTERS,
        ({"weights": 3}, TypeError, "weights.*array.*3"),
        ({"weights": None}, TypeError, "weights.*None"),
        ({"weights": "121"}, TypeError, "weights.*121"),
        ({"weights": []}, ValueError, r"weights.*shape \(0,\)"),
        ({"weights": [[1, 2], [3]]}, ValueError, "weights.*inhomogeneous"),
        ({"weights": [1, None]}, TypeError, "weights.*real.*object"),
        ({"weights": [1j]}, TypeError, "weights.*real.*complex"),
        ({"weights": [1, np.nan]}, ValueError, "weights.*finite.*nan.*use 0"),
        ({"weights": [np.inf]}, ValueError, "weights.*finite.*inf"),
        ({"weights": np.ma.masked_equal([1, 2], 2)}, ValueError, r"weights.filled\(0\)"),
        ({"weights": np.ones((1,) * 4)}, ValueError, "weights.*three dimensions"),
        ({"weights": np.ones((2, 2, 2))}, ValueError, "3 or more dimensions"),
        ({"weights": np.ones(65538)}, ValueError, "weights.*65537.*65538"),
        ({"weights": np.ones((2, 1026))}, ValueError, "weights.*1025.*1026"),
        ({"weights": range(10**12)}, ValueError, "weights.*65537"),
        ({"weights": [[[1] * 1000] * 1000] * 1000}, ValueError, "weights.*16777216"),
        ({"weights": [1] * 7, "border": "valid"}, ValueError, "valid.*7 or more.*has 6"),
        ({"weights": [1, -2], "normalize": True}, ValueError, "normalize.*negative.*-2"),
        ({"weights": [0, 0], "normalize": True}, ValueError, "normalize.*not all 0"),
        ({"normalize": "yes"}, TypeError, "normalize.*yes"),
        ({"border": None}, ValueError, "border=None.*normalize=True"),
        ({"axes": (0, 1)}, ValueError, "axes must be one axis"),
        ({"x": BYTES, "dtype": "int16"}, TypeError, "int16.*uint8"),
        (
            {"x": BYTES, "weights": [1, 0, 1], "normalize": True, "border": None, "dtype": "uint8"},
            ValueError,
            "border=None.*give nodata",
        ),
    ],
    gaussian: [
        *FILTERS,
        ({"sigma": -1}, ValueError, "sigma.*at least 0.*-1"),
        ({"sigma": (1, np.nan)}, ValueError, "sigma.*finite.*nan"),
        ({"sigma": 10**400}, ValueError, "sigma must be finite"),
        ({"sigma": 1e9}, ValueError, "32768.*sigma=1000000000.*resize"),
        ({"sigma": None}, TypeError, "sigma.*None"),
        ({"sigma": "1"}, TypeError, "sigma.*real"),
        ({"sigma": ((1, 1), (1, 1))}, TypeError, "sigma.*real"),
        ({"sigma": ()}, ValueError, "sigma.*one to three"),
        ({"sigma": 1e-200, "order": 2}, ValueError, "order=2.*larger sigma"),
        ({"order": -1}, ValueError, "order.*0 to 32.*-1"),
        ({"order": 1.0}, TypeError, "order.*integers"),
        ({"order": (1, 1, 1)}, ValueError, "order.*pair"),
        ({"order": 1, "border": None}, ValueError, "border=None.*order=0"),
        ({"truncate": -1}, ValueError, "truncate.*-1"),
        ({"truncate": np.inf}, ValueError, "truncate.*finite"),
    ],
    resize: [
        *SIZES,
        ({"method": "bilinear"}, ValueError, "method.*'linear'.*bilinear"),
        ({"method": 1}, TypeError, "method.*'linear'"),
        ({"antialias": None}, TypeError, "antialias.*None"),
        ({"align_corners": True}, ValueError, "align_corners.*antialias=False"),
        ({"align_corners": True, "antialias": False, "method": "area"}, ValueError, "'area'"),
        ({"method": "nearest", "dtype": "float64"}, TypeError, "float64.*nearest.*float32"),
        ({"x": X.astype("int32"), "dtype": "int32"}, TypeError, "int32.*float64"),
        ({"x": BYTES, "nodata": -1}, ValueError, "nodata.*0 to 255.*-1"),
    ],
    adaptive_pool: [
        *SIZES,
        ({"mode": "sum"}, ValueError, "mode.*'avg'.*sum"),
        ({"return_indices": True}, ValueError, "return_indices.*'max'"),
        ({"mode": "max", "dtype": "float64"}, TypeError, "float64.*float32"),
        ({"nan_policy": "raise"}, ValueError, "nan_policy.*omit.*raise"),
    ],
}


@pytest.mark.parametrize(
    ("function", "options", "error", "words"), [(f, *case) for f in BAD for case in BAD[f]]
)
def test_calls_and_plans_raise_alike(function, options, error, words):
    options, out = VALID[function] | options, np.full((4, 4), 7, np.float32)
    x = options.pop("x", X)
    function(X, **VALID[function])  # A remembered call must not let a bad twin through.
    with pytest.raises(error, match=words) as called:
        function(x, **options, out=out)
    assert (out == 7).all()
    with pytest.raises(error) as planned:
        acl_ops.plan(function, x, **options)
    assert str(planned.value) == str(called.value)


def test_the_limits_themselves_are_allowed():
    for weights in np.ones(65537), np.ones((65537, 1)), np.eye(1025):
        assert acl_ops.plan(correlate, X, weights).outputs[0].shape == X.shape
    np.testing.assert_allclose(gaussian(X, 8192), X, rtol=2e-6)


@pytest.mark.parametrize("function", [resize, adaptive_pool])
def test_a_size_that_no_memory_holds_fails_before_its_tables_are_made(function, monkeypatch):
    monkeypatch.delattr("acl_ops._core.spacing._table")
    with pytest.raises(MemoryError):
        function(X, 10**8)


def test_changed_weights_are_read_again():
    for weights in [0, 0, 1], np.array([0.0, 0, 1]), np.eye(1, 10001, 5001)[0]:
        assert correlate(np.float32([0, 5, 0]), weights).tolist() == [5, 0, 0]
        weights[len(weights) // 2] = 2
        assert correlate(np.float32([0, 5, 0]), weights).tolist() == [5, 10, 0]


@pytest.mark.parametrize(("function", "name"), [(correlate, "weights"), (gaussian, "sigma")])
def test_what_expects_a_gradient_is_refused(function, name):
    torch, jax = need("torch"), need("jax")
    learned = torch.ones(2, requires_grad=True)
    for caller in function, lambda *arguments: acl_ops.plan(function, *arguments):
        with pytest.raises(TypeError, match=rf"{name}\.detach\(\)"):
            caller(torch.from_numpy(X), learned)
    np.testing.assert_array_equal(function(X, learned.detach()), function(X, [1, 1]))
    with pytest.raises(TypeError, match=f"{name}.*JAX is tracing"):
        jax.grad(lambda option: function(jax.numpy.asarray(X), option).sum())(np.ones(2))
