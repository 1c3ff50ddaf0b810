"""The public functions that the package imports on first use, which is most of its cost."""

# ruff: noqa: F401
from acl_ops._ops.edges import magnitude, magnitude_phase, phase, sobel3x3
from acl_ops._ops.elementwise import floor, logical_and, logical_not, logical_or
from acl_ops._ops.filters import correlate, gaussian
from acl_ops._ops.focal import focal
from acl_ops._ops.fusion import fuse
from acl_ops._ops.morphology import closing, dilate, dilate3x3, erode, erode3x3, opening
from acl_ops._ops.pooling import pool1d, pool2d, pool3d
from acl_ops._ops.resampling import adaptive_pool, resize
from acl_ops._runtime.plans import Plan, plan
from acl_ops._runtime.profiling import profile
