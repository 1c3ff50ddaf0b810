"""What happens when a stand-in meets something that it cannot do."""

from traceback import walk_tb

from acl_ops._core.pipeline import derived


class Unfusable(BaseException):
    """The function has to run on its real arguments. Its own handlers must not catch this."""


class FusionError(TypeError):
    """A fused function did something that needs values."""


class FusionAttributeError(FusionError, AttributeError):
    """Libraries look for optional attributes with `hasattr`."""


def refusal(operation: str, *, of_attribute: bool = False) -> TypeError:
    return (FusionAttributeError if of_attribute else FusionError)(
        f"{operation} is not possible in a fused function, whose arrays have no values yet; "
        "move it outside the function"
    )


def is_of_a_closed_library(error: Exception) -> bool:
    """Whether a stand-in went to a function that would fuse, but that takes only its own arrays."""
    for frame, _ in walk_tb(error.__traceback__):
        library = frame.f_globals.get("__name__", "").partition(".")[0]
        # JAX hides its own frames, so its errors are all that there is to go by.
        if library in _CLOSED_LIBRARIES and frame.f_code.co_name in _CLOSED_FUNCTIONS:
            return True
    return not isinstance(error, FusionError) and "StandIn" in str(error)


_CLOSED_LIBRARIES = ("array_api_strict", "cupy", "dask", "jax", "pyopencl")
_CLOSED_FUNCTIONS = (
    *("abs", "around", "clip", "if_positive", "maximum", "minimum", "pow", "power", "rint"),
    *("sqrt", "where", *derived.FUNCTIONS),
)
