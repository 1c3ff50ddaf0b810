"""One call for each family of kernels, for tests of what all of them must do."""

from typing import Any, NamedTuple

import samples

import acl_ops


class Call(NamedTuple):
    name: str
    function: Any
    dtypes: tuple[str, ...]
    options: dict[str, Any]

    def inputs(self, shape):
        return [samples.values(shape, dtype, seed) for seed, dtype in enumerate(self.dtypes)]

    def __call__(self, *inputs, **more):
        return self.function(*inputs, **self.options, **more)


def _call(name, function, *dtypes, **options):
    return Call(name, function, dtypes, options)


_HALVING = {"kernel_size": 3, "stride": 2, "padding": 1}

CALLS = [
    _call("floor", acl_ops.floor, "float32"),
    _call("or", acl_ops.logical_or, "bool", "bool"),
    _call("and", acl_ops.logical_and, "float32", "int16"),
    _call("not", acl_ops.logical_not, "uint8"),
    _call("max", acl_ops.pool2d, "float32", **_HALVING),
    _call("indices", acl_ops.pool2d, "float32", **_HALVING, return_indices=True),
    _call("avg", acl_ops.pool2d, "float32", kernel_size=3, stride=1, padding=1, mode="avg"),
    _call(
        "mean", acl_ops.pool2d, "uint8", kernel_size=2, mode="avg", ceil_mode=True, dtype="uint8"
    ),
    _call("wide", acl_ops.pool2d, "float32", kernel_size=21, stride=1, padding=10, mode="sum"),
    _call("global", acl_ops.pool2d, "float32", kernel_size="global", mode="rms"),
    _call("dilate", acl_ops.dilate3x3, "uint8"),
    _call("cross", acl_ops.erode3x3, "int16", footprint="cross", iterations=3),
    _call("sobel", acl_ops.sobel3x3, "uint8", border="mirror"),
    _call("polar", acl_ops.magnitude_phase, "float32", "float32"),
    _call("codes", acl_ops.magnitude_phase, "int16", "int16", fixed_point=True),
]
