"""Optional libraries that are too old, or that cannot be imported."""

import re
import tomllib
from pathlib import Path

import pytest
from processes import run_python
from targets.libraries import need

from acl_ops import BackendError
from acl_ops._core import min_versions

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("library", "array"),
    [
        ("dask.array", "dask.array.ones((2, 2))"),
        ("jax", "jax.numpy.ones((2, 2))"),
        ("torch", "torch.ones(2, 2)"),
        ("xarray", "xarray.DataArray(np.ones((2, 2)))"),
        ("pyopencl", "np.ones((2, 2)), backend='opencl'"),
    ],
)
def test_an_old_library_is_refused_by_name(library, array):
    need(library)
    name = library.partition(".")[0]
    code = f"""
        import pytest, {library}
        def call(*inputs, **options):
            {name}.__version__ = "0.1.9"
            acl_ops.dilate3x3(*inputs, **options)
        with pytest.raises(acl_ops.BackendError) as caught:
            call({array})
        print(caught.value)
    """
    assert (
        f"needs {name} {min_versions.MIN_VERSIONS[name]} or later, got 0.1.9"
        in run_python(code).stdout
    )


def test_versions_compare_as_numbers(monkeypatch):
    monkeypatch.setitem(min_versions.MIN_VERSIONS, "pytest", "2.3")
    for version in "2.3", "2.3.0a0+git1", "2.13.0+cpu", "10.0", "0+unknown":
        monkeypatch.setattr(pytest, "__version__", version)
        min_versions.require("pytest")
    monkeypatch.setattr(pytest, "__version__", "2.2.99")
    with pytest.raises(BackendError, match="upgrade pytest"):
        min_versions.require("pytest")


def test_the_manual_and_the_extras_state_the_same_floors():
    row = re.search(r"^\| oldest \|(.*)\|$", (ROOT / "doc/arrays.md").read_text("utf-8"), re.M)
    assert sorted(row[1].replace("|", " ").split()) == sorted(min_versions.MIN_VERSIONS.values())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for extra, library in ("opencl", "pyopencl"), ("cuda", "cuda.core"):
        wanted = f"{library.replace('.', '-')}>={min_versions.MIN_VERSIONS[library]}"
        assert project["optional-dependencies"][extra][0].partition(",")[0] == wanted


@pytest.mark.parametrize(
    "core", ["None", "types.SimpleNamespace(__version__='1.1.1')"], ids=["broken", "old"]
)
def test_cuda_arrays_that_cannot_have_the_kernels_warn_once(core):
    need("torch")
    code = f"""
        import sys, types, warnings, pytest, torch
        from acl_ops._runtime.arrays import routing, torch as tensors
        sys.modules["cuda.core"], tensors.memory_by_device = {core}, lambda _: routing.CUDA
        x = torch.tensor([[1.5, -1.5]])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            acl_ops.floor(x, backend="array_api")
            assert not caught
            assert acl_ops.floor(x).tolist() == [[1, -2]] and acl_ops.pool1d(x, 2) == 1.5
        (warning,) = caught
        assert warning.filename == "<string>" and "install acl_ops[cuda]" in str(warning.message)
        with pytest.raises(acl_ops.BackendError, match="cuda.core"):
            acl_ops.floor(x, backend="cuda")
    """
    run_python(code)
