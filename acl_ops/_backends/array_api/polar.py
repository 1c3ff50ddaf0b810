"""Magnitude and phase."""

import math

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pointwise import Polar
from acl_ops._core.task import Task

_INT16_MAX = 32767
#: Degrees that are added to an angle. They exceed float32's error, so that axes and diagonals round
#: down to themselves.
_NUDGE = 0.001


def polar(space: Space, task: Task[Polar], gx: Array, gy: Array) -> list[Array]:
    if task.op.fixed_point:
        magnitude, phase, work = _magnitude_code, _phase_code, "int32"
    else:
        magnitude, phase, work = _magnitude, _phase, dtypes.working_float(task.outputs[0].dtype)
    gx, gy = space.cast(gx, work), space.cast(gy, work)
    results = []
    if task.op.norm is not None:
        results.append(magnitude(space, task, gx, gy))
    if task.op.phase:
        results.append(phase(space, task, gx, gy))
    return results


def off_origin(space: Space, gx: Array, gy: Array) -> tuple[Array, Array, Array]:
    """Find the origin, where slopes are NaN, and put the constant (1, 0) in its place."""
    origin = (gx == 0) & (gy == 0)
    return origin, space.put(origin, 1, gx), space.put(origin, 0, gy)


def _scale(space: Space, task: Task[Polar], gx: Array, gy: Array) -> Array:
    """A power of two that brings the squares of gx and gy into range, and is 1 for most.

    Libraries form those squares in the gradient of `atan2`.
    """
    xp = space.xp
    # It leaves every normal float32 within 2**±48, and every float64 within 2**±384.
    bound = 2.0 ** (320 if task.outputs[0].dtype == "float64" else 40)
    size = xp.abs(gx) + xp.abs(gy)
    scale = space.put(size > bound, bound**-2, space.full((), 1, size))
    return space.put(size < 1 / bound, bound**2, scale)


def _magnitude(space: Space, task: Task[Polar], gx: Array, gy: Array) -> Array:
    xp = space.xp
    if task.op.norm == "l1":
        # Libraries disagree on the slope of `abs` at 0.
        return space.put(gx == 0, 0, xp.abs(gx)) + space.put(gy == 0, 0, xp.abs(gy))
    origin, gx, gy = off_origin(space, gx, gy)
    length, total = xp.hypot(gx, gy), xp.abs(gx) + xp.abs(gy)
    # CUDA's `hypot` can round the largest float up to infinity. The sum bounds it.
    length = xp.where(xp.isinf(length), total, length)
    # Some `hypot`s let a signalling NaN beat an infinity.
    length = space.put(xp.isinf(gx) | xp.isinf(gy), math.inf, length)
    return space.put(origin, 0, length)


def _phase(space: Space, task: Task[Polar], gx: Array, gy: Array) -> Array:
    xp = space.xp
    _, gx, gy = off_origin(space, gx, gy)
    if space.differentiable:
        scale = _scale(space, task, gx, gy)
        gx, gy = gx * scale, gy * scale
    angle = xp.atan2(gy, gx)
    if task.op.degrees:
        angle = angle * (180 / math.pi)
    period = (180.0 if task.op.degrees else math.pi) * (2 if task.op.signed else 1)
    # Zeros go the whole way round, and come back positive.
    angle = space.cast(xp.where(angle <= 0, angle + period, angle), task.outputs[0].dtype)
    end = space.full((), period, angle)
    # Subtracting, unlike putting 0, keeps the gradient.
    return xp.where(angle >= end, angle - end, angle)


def _magnitude_code(space: Space, task: Task[Polar], gx: Array, gy: Array) -> Array:
    xp = space.xp

    def saturated(x: Array) -> Array:
        return xp.minimum(x, space.full((), _INT16_MAX, x))

    gx, gy = saturated(xp.abs(gx)), saturated(xp.abs(gy))
    if task.op.norm == "l1":
        return saturated(gx + gy)
    square = gx * gx + gy * gy
    # The float root is good to far less than a half, so the answer is this or the next.
    root = saturated(space.cast(xp.sqrt(space.cast(square, "float32")), "int32"))
    return saturated(root + space.cast(square > root * root + root, "int32"))


def _phase_code(space: Space, task: Task[Polar], gx: Array, gy: Array) -> Array:
    xp = space.xp
    angle = xp.atan2(space.cast(gy, "float32"), space.cast(gx, "float32"))
    if task.op.signed:
        return space.cast(angle * (128 / math.pi) + 256.5, "int32") & 255
    degrees = angle * (180 / math.pi) + _NUDGE
    return space.cast(xp.where(gy < 0, degrees + 180, degrees), "int32")
