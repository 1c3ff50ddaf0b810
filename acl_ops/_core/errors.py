"""The library's own exception, and its way to warn."""

import sys
import warnings
from types import FrameType


class BackendError(RuntimeError):
    """A back end is missing, or cannot do the job it was given."""

    __module__ = "acl_ops"


def warn_caller(message: str) -> None:
    """Give a UserWarning at the line that called into the library."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("acl_ops."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, UserWarning, stacklevel=depth)
