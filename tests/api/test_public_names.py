"""Released names and signatures keep working. Add names and keywords; change nothing else."""

import inspect
import pkgutil

import acl_ops

_LAST = "axes=None, out=None, backend=None)"
_BORDER = "border='replicate', cval=None, nodata=None"
_MORPHOLOGY = f"(x, /, *, iterations=1, footprint='square', {_BORDER}, keep_missing=False, {_LAST}"
_FOOTPRINTED = (
    "(x, /, footprint, *, iterations=1, border=None, cval=None, nodata=None, "
    f"keep_missing=False, {_LAST}"
)
_POOLING = (
    "(x, /, kernel_size, *, mode='max', stride=None, padding=0, dilation=1, ceil_mode=False, "
    "count_include_pad=None, nan_policy='propagate', return_indices=False, border=None, "
    "cval=None, nodata=None, min_count=None, keep_missing=False, axes=None, dtype=None, "
    "q=None, ddof=0, out=None, backend=None)"
)
_TYPED = "axes=None, dtype=None, out=None, backend=None)"
_WEIGHTED = f"{_BORDER}, keep_missing=False, {_TYPED}"
_CODES = "fixed_point=False, out=None, backend=None)"

SIGNATURES = {
    "floor": "(x, /, out=None, *, backend=None)",
    "logical_or": "(x1, x2, /, out=None, *, backend=None)",
    "logical_and": "(x1, x2, /, out=None, *, backend=None)",
    "logical_not": "(x, /, out=None, *, backend=None)",
    **dict.fromkeys(["pool1d", "pool2d", "pool3d"], _POOLING),
    **dict.fromkeys(["dilate", "erode", "opening", "closing"], _FOOTPRINTED),
    "dilate3x3": _MORPHOLOGY,
    "erode3x3": _MORPHOLOGY,
    "correlate": f"(x, /, weights, *, stride=1, normalize=False, {_WEIGHTED}",
    "gaussian": f"(x, /, sigma, *, order=0, truncate=4.0, stride=1, {_WEIGHTED}",
    "resize": (
        "(x, /, size, *, method='linear', antialias=True, align_corners=False, nodata=None, "
        + _TYPED
    ),
    "adaptive_pool": (
        "(x, /, size, *, mode='avg', nan_policy='propagate', return_indices=False, nodata=None, "
        + _TYPED
    ),
    "focal": (
        "(x, /, window, mode, *, anchor=None, q=None, ddof=0, border=None, cval=None, "
        f"nan_policy='propagate', nodata=None, min_count=None, keep_missing=False, {_TYPED}"
    ),
    "sobel3x3": f"(x, /, *, {_BORDER}, {_LAST}",
    "magnitude_phase": f"(gx, gy, /, *, norm='l2', signed=True, degrees=False, {_CODES}",
    "magnitude": f"(gx, gy, /, *, norm='l2', {_CODES}",
    "phase": f"(gx, gy, /, *, signed=True, degrees=False, {_CODES}",
    "fuse": "(function)",
    "plan": "(function, /, *inputs, **options)",
    "Spec": "(shape, dtype)",
    "profile": "()",
    "config": "()",
    "get_num_threads": "()",
    "set_num_threads": "(n)",
}


def bare_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_public_names():
    assert set(acl_ops.__all__) == {*SIGNATURES, "Plan", "BackendError", "__version__"}
    modules = public(module.name for module in pkgutil.iter_modules(acl_ops.__path__))
    assert modules == {"ndimage", "nn"}
    assert public(dir(acl_ops)) - modules == public(acl_ops.__all__)
    assert public(dir(acl_ops.Plan)) == {"outputs", "backend"}
    assert issubclass(acl_ops.BackendError, RuntimeError)


def test_the_signatures():
    assert {name: bare_signature(getattr(acl_ops, name)) for name in SIGNATURES} == SIGNATURES
    assert bare_signature(acl_ops.Plan.__call__) == "(self, *inputs, out=None)"
