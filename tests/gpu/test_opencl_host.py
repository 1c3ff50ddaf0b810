"""Host arrays on OpenCL: transfers, pieces, and what is said when OpenCL cannot be used."""

import os
import subprocess
import sys

import numpy as np
import pytest
import reference
import samples
from calls import CALLS
from compare import assert_equal, assert_matches_reference, assert_pooled
from gpu.cases import FILTER, KEEP, ball, check_masked, holes_for, ring
from internals import forget_prepared_calls, gradient_tasks, task_for
from targets.base import missing
from targets.gpu import TARGETS

import acl_ops
from acl_ops._backends import gpu

each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
ON_HOST = TARGETS[0]
if not ON_HOST.is_present:
    missing("there is no OpenCL device")


@pytest.fixture
def host(queue):
    """The library's own device, whose properties a test may change."""
    from acl_ops._backends.gpu.runtimes import host_device

    host = host_device.host()
    forget(host)
    yield host
    forget(host)


def forget(host):
    forget_prepared_calls()
    host.parts_of.cache_clear()


def shrink(host, monkeypatch, nbytes):
    """Pretend that no larger buffer can be made, and fail if one is."""
    import pyopencl as cl

    def limited(context, flags, size=0, hostbuf=b"", make=cl.Buffer):
        assert max(size, len(hostbuf)) <= nbytes
        return make(context, flags, size, hostbuf if len(hostbuf) else None)

    forget(host)
    monkeypatch.setattr(host, "largest_buffer", nbytes)
    monkeypatch.setattr(cl, "Buffer", limited)


@pytest.mark.parametrize("shares_memory", [True, False])
def test_only_a_device_with_memory_of_its_own_gets_copies(host, monkeypatch, shares_memory):
    monkeypatch.setattr(host, "shares_memory", shares_memory)
    x = samples.values((30, 40), "float32")[::-1]
    expected = np.floor(x)
    with acl_ops.profile() as events:
        acl_ops.floor(x, out=x, backend="opencl")
    assert_equal(x, expected)
    assert events[0].copied_bytes == (0 if shares_memory else 2 * x.nbytes)


@each_call
@pytest.mark.parametrize("shares_memory", [True, False])
def test_pieces_give_the_result_of_the_whole(host, monkeypatch, call, shares_memory):
    inputs = call.inputs((2, 61, 67))
    whole = call(*inputs, backend="opencl")
    shrink(host, monkeypatch, 8000 if call.name == "wide" else 2000)
    monkeypatch.setattr(host, "shares_memory", shares_memory)
    np.testing.assert_allclose(call(*inputs, backend="opencl"), whole, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.gaussian, {"sigma": 1, "border": "wrap", "stride": 2}),
        (acl_ops.gaussian, {"sigma": 0.7, "nodata": -1, **KEEP}),
        (acl_ops.resize, {"size": (40, 150), "method": "cubic"}),
        (acl_ops.resize, {"size": (99, 31), "method": "nearest"}),
    ],
    ids=["strided", "holes", "cubic", "nearest"],
)
def test_weights_and_tables_in_pieces(host, monkeypatch, function, options):
    x = samples.values((61, 67), "float32", style="plain")
    x[holes_for(x.shape, np.random.default_rng(1))] = -1
    shrink(host, monkeypatch, 3000)
    assert_matches_reference(ON_HOST, ON_HOST.call(function, x, **options), function, x, **options)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float32", {"kernel_size": 3, "stride": 2, "padding": 1, "return_indices": True}),
        ("float32", {"kernel_size": 3, "padding": 1, "mode": "avg", "ceil_mode": True}),
        ("float32", {"kernel_size": "global", "return_indices": True}),
        ("float32", {"kernel_size": "global", "return_indices": True, "nan_policy": "omit"}),
        ("float16", {"kernel_size": "global", "mode": "avg", "nan_policy": "omit"}),
        ("int16", {"kernel_size": "global", "mode": "avg", "dtype": "int16"}),
        ("int16", {"kernel_size": "global", "mode": "sum"}),
    ],
)
def test_rows_that_fit_no_buffer(host, monkeypatch, dtype, options):
    x = samples.values((3, 600), dtype, style="plain" if dtype == "int16" else "ties")
    if dtype != "int16":
        x[0], x[1, 500] = np.nan if "nan_policy" in options else -1, np.nan
    shrink(host, monkeypatch, 512)
    actual = ON_HOST.call(acl_ops.pool2d, x, **options)
    assert_pooled(ON_HOST, actual, reference.pool2d(x, **options))


@pytest.mark.parametrize(
    "border",
    [
        None,
        "constant",
        "replicate",
        "mirror",
        "reflect",
        "wrap",
        ("wrap", None),
        ("mirror", "wrap"),
    ],
)
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.pool2d, {"kernel_size": (4, 7), "mode": "median", **FILTER}),
        (acl_ops.opening, {"footprint": ball(2)[1:]}),
    ],
    ids=["median", "opening"],
)
def test_a_raster_in_pieces(host, monkeypatch, function, options, border):
    x = samples.values((61, 67), "int16", style="ties")
    options = options | {"border": border, "nodata": x[0, 0].item(), **KEEP}
    options |= {"cval": 1} if border == "constant" else {}
    shrink(host, monkeypatch, 2000)
    actual = ON_HOST.call(function, x, **options)
    assert_equal(actual, getattr(reference, function.__name__)(x, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "std", "ddof": 2, "border": "wrap"},
        {"mode": "max", "anchor": 0},
        {"mode": "quantile", "q": 0.3, "anchor": (-1, 2)},
    ],
    ids=lambda options: options["mode"],
)
def test_a_footprint_in_pieces(host, monkeypatch, options):
    x, options = samples.values((61, 67), "float32"), {"window": ring(1, 3), **options}
    shrink(host, monkeypatch, 12_000)
    actual = ON_HOST.call(acl_ops.focal, x, **options)
    assert_matches_reference(ON_HOST, actual, acl_ops.focal, x, **options)


@pytest.mark.parametrize(
    "options", [{"mode": "sum"}, pytest.param({"mode": "std"}, marks=pytest.mark.slow)], ids=str
)
def test_a_masked_window_that_fits_no_buffer(host, monkeypatch, options):
    x = samples.values((2, 3, 600), "float32")
    mask = holes_for(x.shape, np.random.default_rng(0))
    mask[1] = True
    shrink(host, monkeypatch, 2048)
    check_masked(ON_HOST, acl_ops.pool2d, x, mask, kernel_size="global", nodata=7, **options)


def test_a_sliding_window_that_fits_no_buffer_is_refused(host, monkeypatch):
    shrink(host, monkeypatch, 512)
    with pytest.raises(acl_ops.BackendError, match="largest buffer"):
        acl_ops.dilate3x3(np.zeros((90, 90), np.uint8), iterations=30, backend="opencl")


def test_a_device_without_doubles(host, monkeypatch):
    monkeypatch.setattr(host.queue.device, "has_doubles", False)
    x = samples.values((5, 6), "float64")
    with pytest.raises(acl_ops.BackendError, match="float64 arithmetic"):
        acl_ops.floor(x, backend="opencl")
    assert gpu.host_refusal(task_for(acl_ops.logical_not, x)) is None
    _, of_mean = gradient_tasks(acl_ops.pool2d, np.float32(x), kernel_size=3, mode="avg", nodata=0)
    _, of_spread = gradient_tasks(acl_ops.pool2d, np.float32(x), kernel_size=3, mode="std")
    assert gpu.host_refusal(of_mean) is None
    assert gpu.host_refusal(of_spread).endswith("lacks; use another device")


def run(code, **environment):
    """What a fresh interpreter prints, given a function `attempt` that tries OpenCL."""
    setup = """
import sys, numpy as np, acl_ops
def attempt(backend="opencl"):
    try:
        with acl_ops.profile() as events:
            print(acl_ops.floor(np.float32([1.5]), backend=backend), events[0].backend, flush=True)
    except acl_ops.BackendError as error:
        print(error, flush=True)
"""
    return subprocess.run(
        [sys.executable, "-P", "-c", setup + code],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=120,
    ).stdout


def test_host_arrays_fall_back_to_opencl(queue):
    assert run("attempt(None)", ACL_OPS_ISA="none") == "[1.] opencl\n"


def test_without_pyopencl():
    code = "sys.modules['pyopencl'] = None; attempt(); attempt(None); print(acl_ops.config())"
    forced, unforced, config = run(code, ACL_OPS_ISA="none").splitlines()
    assert "install acl_ops[opencl]" in forced
    assert unforced == "[1.] array_api"
    assert "'devices': []" in config


def test_without_a_platform(host, monkeypatch):
    import pyopencl as cl

    from acl_ops._backends.gpu.runtimes import host_device

    def none():
        cl.Buffer(host.queue.device.context, 0, 0)  # Raises one of pyopencl's errors.

    monkeypatch.setattr(cl, "get_platforms", none)
    monkeypatch.setattr(host_device, "_chosen_host", host_device._chosen_host.__wrapped__)
    assert acl_ops.config()["devices"] == []
    with pytest.raises(acl_ops.BackendError, match="no OpenCL platform"):
        acl_ops.floor(np.zeros(3), backend="opencl")


def test_pyopencl_ctx_chooses_the_device(queue):
    assert run("attempt()", PYOPENCL_CTX="0:0") == "[1.] opencl\n"
    assert "PYOPENCL_CTX" in run("attempt()", PYOPENCL_CTX="no such platform")


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(
    "first", ["attempt()", "import pyopencl; pyopencl.create_some_context(False)"]
)
def test_a_forked_child_is_told_rather_than_left_hanging(queue, first):
    code = f"""
import os, signal
{first}
if os.fork() == 0:
    signal.alarm(30)
    attempt()
    os._exit(0)
os.wait()
attempt()
"""
    *_, child, parent = run(code).splitlines()
    assert "'spawn'" in child
    assert parent == "[1.] opencl"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists the loaded libraries")
def test_a_fork_server_that_only_imported_pyopencl_has_children_that_work(queue):
    code = """
import multiprocessing
context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(["acl_ops", "pyopencl.array"])
with context.Pool(1) as pool:
    print(pool.apply(acl_ops.floor, [np.float32([1.5])], {"backend": "opencl"}))
"""
    assert run(code) == "[1.]\n"
