"""Released names and signatures keep working. Extend this list; never change what it holds."""

import inspect
import pkgutil

import acl_ops

_BORDER = "border='replicate', cval=None, axes=None, out=None, backend=None)"
_MORPHOLOGY = f"(x, /, *, iterations=1, footprint='square', {_BORDER}"
_CODES = "fixed_point=False, out=None, backend=None)"

SIGNATURES = {
    "floor": "(x, /, out=None, *, backend=None)",
    "logical_or": "(x1, x2, /, out=None, *, backend=None)",
    "logical_and": "(x1, x2, /, out=None, *, backend=None)",
    "logical_not": "(x, /, out=None, *, backend=None)",
    "pool2d": "(x, /, kernel_size, *, mode='max', stride=None, padding=0, dilation=1, "
    "ceil_mode=False, count_include_pad=None, nan_policy='propagate', return_indices=False, "
    "axes=None, dtype=None, out=None, backend=None)",
    "dilate3x3": _MORPHOLOGY,
    "erode3x3": _MORPHOLOGY,
    "sobel3x3": f"(x, /, *, {_BORDER}",
    "magnitude_phase": f"(gx, gy, /, *, norm='l2', signed=True, degrees=False, {_CODES}",
    "magnitude": f"(gx, gy, /, *, norm='l2', {_CODES}",
    "phase": f"(gx, gy, /, *, signed=True, degrees=False, {_CODES}",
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
    assert public(dir(acl_ops)) == public(acl_ops.__all__)
    assert not public(module.name for module in pkgutil.iter_modules(acl_ops.__path__))
    assert public(dir(acl_ops.Plan)) == {"outputs", "backend"}
    assert issubclass(acl_ops.BackendError, RuntimeError)


def test_the_signatures():
    assert {name: bare_signature(getattr(acl_ops, name)) for name in SIGNATURES} == SIGNATURES
    assert bare_signature(acl_ops.Plan.__call__) == "(self, *inputs, out=None)"
