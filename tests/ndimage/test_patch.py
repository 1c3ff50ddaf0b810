"""`patch`, and SciPy's own tests under it."""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from processes import run_python
from targets.libraries import need

import acl_ops
from acl_ops.ndimage import patch

scipys = need("scipy.ndimage")
X = np.random.default_rng(0).random((40, 50))

#: Those of SciPy's tests that fail under the patch, and why.
EXCLUDED = {
    "test_gauss03": "it needs float32 to be summed in doubles, a tenth of our tolerance",
    "test_multiple_modes_sequentially": "a mean of a box is not bit for bit a mean of means",
    "test_gaussian_filter_float16": "it needs float16 to be refused",
}


def test_scipys_own_tests_pass(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # It may hold options that only we have.
    plugin = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import pytest"
    options = ["-q", "-p", "scipy_plugin", "-p", "no:cacheprovider", "--pyargs", "scipy.ndimage"]
    options += ["-m", "not slow", "-k", f"not ({' or '.join(EXCLUDED)})"]
    command = [sys.executable, "-c", f"{plugin}; sys.exit(pytest.main({options}))"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 5000


def test_it_holds_until_the_outermost_context_ends():
    original = scipys.sobel
    with patch():
        with patch():
            assert scipys.sobel is not original
        with acl_ops.profile() as events:
            scipys.sobel(X)
        assert events and scipys.sobel.__doc__ == original.__doc__
    assert scipys.sobel is original


def test_names_that_were_imported_follow_it(monkeypatch):
    early, late, original = ModuleType("early"), ModuleType("late"), scipys.sobel
    monkeypatch.setitem(sys.modules, "early", early)
    monkeypatch.setitem(sys.modules, "late", late)
    early.sobel = early.kept = original
    early.laplace = own = object()
    with patch():
        late.sobel = scipys.sobel
        assert early.sobel is scipys.sobel and (early.kept, early.laplace) == (original, own)
    assert early.sobel is late.sobel is original


def test_whatever_scipy_would_convert_comes_back_as_a_plain_array():
    expected, others = scipys.median_filter(X, 3), [need("torch").tensor, need("xarray").DataArray]
    with patch():
        for wrap in np.ndarray.tolist, lambda x: np.ma.masked_less(x, 0.5), *others:
            result = scipys.median_filter(wrap(X), 3)
            assert type(result) is np.ndarray and np.array_equal(result, expected)


def test_a_patched_function_pickles_into_a_process_that_has_no_patch():
    with patch():
        pickled = pickle.dumps(scipys.maximum_filter)
    run_python(f"""
        import pickle, scipy.ndimage
        with acl_ops.profile() as events:
            assert pickle.loads({pickled!r})([1, 5, 2], 3).tolist() == [5, 5, 5]
        assert events and scipy.ndimage.maximum_filter.__module__.startswith("scipy")
    """)


@pytest.mark.parametrize(
    "call",
    [
        "filters.gaussian(x, 2)",
        "filters.sobel(x)",
        "metrics.structural_similarity(x, x.T.reshape(x.shape), data_range=1)",
        "transform.resize(x, (261, 133))",
    ],
)
def test_scikit_image_gains_with_no_edit(call):
    names = {name: need(f"skimage.{name}") for name in ("filters", "metrics", "transform")}
    expected = eval(call, {"x": X, **names})
    with patch(), acl_ops.profile() as events:
        np.testing.assert_allclose(eval(call, {"x": X, **names}), expected, atol=1e-12)
    assert events


def test_dask_image_gains_with_no_edit():
    filters, chunked = need("dask_image.ndfilters"), need("dask.array").from_array(X, 20)
    with patch(), acl_ops.profile() as events:
        result = filters.median_filter(chunked, 3).compute(scheduler="synchronous")
    assert events and np.array_equal(result, scipys.median_filter(X, 3))
