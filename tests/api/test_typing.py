"""What a downstream project's mypy sees."""

import subprocess
import sys

from targets.libraries import need

DOWNSTREAM = """
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
import acl_ops
from acl_ops import ndimage

class Tensor:
    shape: tuple[int, ...]
    dtype: object

class Dataset:
    data_vars: dict[str, Tensor]

class Frame:
    iloc: object

def use_labels(variables: Dataset, frame: Frame) -> None:
    assert_type(acl_ops.pool2d(variables, {"y": 2, "x": 2}, mode="quantile", q=0.9), Dataset)
    assert_type(acl_ops.sobel3x3(variables, axes=("y", "x")).gx, Dataset)
    assert_type(acl_ops.focal(frame, 7, "std", anchor=-1, ddof=1), Frame)

def use(x: NDArray[np.uint8], t: Tensor, masked: np.ma.MaskedArray[Any, Any]) -> None:
    assert_type(acl_ops.pool2d(x, 2, mode="avg", padding=((0, 1), (0, 1))), NDArray[Any])
    assert_type(acl_ops.floor(acl_ops.dilate3x3(x)), NDArray[Any])
    assert_type(acl_ops.pool2d(t, "global"), Tensor)
    assert_type(acl_ops.erode3x3(masked), np.ma.MaskedArray[Any, Any])
    assert_type(acl_ops.pool1d(t, 3, mode="median", padding=[(0, 1)], axes=0, nodata=0), Tensor)
    assert_type(acl_ops.pool3d(x, 2, return_indices=True).indices, NDArray[Any])
    assert_type(acl_ops.opening(t, [[1, 0]], border="wrap", keep_missing=True), Tensor)
    values, indices = acl_ops.pool2d(t, (2, 3), return_indices=True)
    assert_type(values, Tensor)
    assert_type(indices, Tensor)
    assert_type(acl_ops.magnitude_phase(*acl_ops.sobel3x3(t), degrees=True).phase, Tensor)
    assert_type(acl_ops.logical_or(t, True, out=t), Tensor)
    assert_type(acl_ops.floor([1.5]), Any)
    assert_type(acl_ops.plan(acl_ops.floor, acl_ops.Spec((2,), "f4")).backend, str)
    assert_type(acl_ops.focal(x, np.eye(3), "mean", border=(None, "wrap")), NDArray[Any])
    assert_type(acl_ops.focal(t, [[1, 0, 1]], "quantile", q=0.1, anchor=(0, 2)), Tensor)
    with ndimage.patch():
        ndimage.label(ndimage.gaussian_filter(x, (1, 2.5), mode=["wrap", "mirror"]))
    ndimage.median_filter(x, sizes=3)  # type: ignore[call-arg]
    acl_ops.focal(t, 3, "max", stride=2)  # type: ignore[call-overload]
    acl_ops.pool2d(t, 2, mode="average")  # type: ignore[call-overload]
    acl_ops.dilate3x3(t, iteration=2)  # type: ignore[call-overload]
"""


def test_array_types_pass_through_and_bad_options_are_caught(tmp_path):
    need("mypy")
    (tmp_path / "downstream.py").write_text(DOWNSTREAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "downstream.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
