"""ONNX's own node tests, from the installed package."""

import warnings
from functools import cache

import numpy as np
import pytest
from targets.base import missing

import acl_ops

try:
    import onnx.backend.test.case.node
except ImportError:
    missing("onnx is not installed")

ELEMENTWISE = {"Floor": "floor", "Or": "logical_or", "And": "logical_and", "Not": "logical_not"}
POOLS = ["MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"]
#: It counts the cells that only `ceil_mode` adds, which ONNX Runtime and PyTorch do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@cache
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.case.node.collect_testcases()
    return [case for case in cases if len(case.model.graph.node) == 1 and case.name != DISPUTED]


def pooling_options(node, count):
    given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    pads = given.get("pads", [0] * 2 * count)
    automatic = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower"}
    return {
        "kernel_size": given.get("kernel_shape", "global"),
        "mode": "max" if "Max" in node.op_type else "avg",
        "stride": given.get("strides", 1),
        "padding": automatic.get(
            given.get("auto_pad"), [*zip(pads[:count], pads[count:], strict=True)]
        ),
        "dilation": given.get("dilations", 1),
        "ceil_mode": given.get("ceil_mode", 0),
        "count_include_pad": given.get("count_include_pad", 0),
        "return_indices": len(node.output) == 2,
    }, given.get("storage_order", 0)


@pytest.mark.parametrize("operator", [*ELEMENTWISE, *POOLS])
def test_node_cases(target, operator):
    cases = [case for case in node_cases() if case.model.graph.node[0].op_type == operator]
    assert cases
    for case in cases:
        inputs, expected = case.data_sets[0]
        if operator in ELEMENTWISE:
            results = [target.call(getattr(acl_ops, ELEMENTWISE[operator]), *inputs)]
        else:
            count = inputs[0].ndim - 2
            options, column_major = pooling_options(case.model.graph.node[0], count)
            pool = getattr(acl_ops, f"pool{count}d")
            result = target.call(pool, *inputs, **options, axes=range(2, 2 + count))
            results = list(result) if options["return_indices"] else [result]
            if column_major:
                height, width = inputs[0].shape[2:]
                results[1] = results[1] % width * height + results[1] // width
        for actual, wanted in zip(results, expected, strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, target.result_dtype(wanted.dtype))
            np.testing.assert_allclose(actual, wanted, case.rtol, 1e-6, err_msg=case.name)
