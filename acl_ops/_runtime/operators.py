"""What the runtime knows of a public function."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, Shape

#: Compilers and pickles refer to an Operator by its `key`.
BY_KEY: dict[str, "Operator"] = {}
#: The options that may be a dict from dimension to number. An operator has at most one.
_SIZES = ("kernel_size", "sigma", "size", "window")


class Deferred:
    """Stands for an array. Among the options, as a footprint, it means that array's value."""

    __slots__ = ()

    def value(self) -> Any:
        raise NotImplementedError


class Request:
    """What an Op's builder is told about a call besides its options."""

    def __init__(
        self,
        inputs: tuple[Operand, ...],
        out_dtype: str | None = None,
        dims: tuple[Hashable, ...] | None = None,
    ) -> None:
        self.inputs = inputs
        self.out_dtype = out_dtype
        #: The names of the axes, where the inputs have them.
        self.dims = dims
        #: The fill value that the first input declares, which `nodata=None` stands for.
        self.nodata: float | None = None
        #: The first input's axes whose lengths are only examples, in a graph that is being made.
        self.free_axes: Sequence[int] = ()
        #: Whether that graph computes some of the options, which are then only examples too.
        self.has_free_options = False
        #: A builder that looks at lengths adds a test here, of whether its Op suits another shape.
        self.shape_tests: list[Callable[[Shape], bool]] = []


class Operator:
    """Registers a public function with the builder of its Op.

    `build` takes a Request, then the function's options in the order of its signature.
    `results` is the named tuple for several results. `scalar` makes a 0-d array of a scalar,
    given the dtype of the first array. `ufunc` is NumPy's equal of the function, if it has one.
    A function's second Operator needs a `key` of its own.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        build: Callable[..., Op],
        *,
        results: Any = None,
        scalar: Callable[[Any, str | None], NDArray[Any]] = lambda value, _: np.asarray(value),
        ufunc: np.ufunc | None = None,
        key: str | None = None,
    ) -> None:
        self.name, self.key = function.__name__, key or function.__name__
        self.function = function
        self.build = build
        self.results = results
        self.scalar = scalar
        self.ufunc = ufunc
        #: Whether `build` takes inputs of one shape only, so that a compiled graph must too.
        self.is_planned = False
        code = function.__code__
        names = code.co_varnames[
            code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount
        ]
        #: Where `axes` is among the options, which end before `out` and `backend`.
        self.axes_option = names.index("axes") if "axes" in names else None
        self.has_windows = "axes" in names
        self._nodata_option = names.index("nodata") if "nodata" in names else None
        self._sizes_option = next(((n, x) for n, x in enumerate(names) if x in _SIZES), None)
        BY_KEY[self.key] = self

    def sizes_by_dimension(self, options: tuple[Any, ...]) -> tuple[int, str] | None:
        """The place and the name of the option that is a dict in place of `axes`, if one is."""
        found = self._sizes_option
        return found if found and isinstance(options[found[0]], Mapping) else None

    def op_for(self, request: Request, options: tuple[Any, ...]) -> Op:
        """Build the Op, with the input's own fill value unless the options have a `nodata`."""
        place = self._nodata_option
        if place is not None and options[place] is None:
            options = (*options[:place], request.nodata, *options[place + 1 :])
        return self.build(request, *options)

    def with_builder(self, build: Callable[..., Op]) -> "Operator":
        """The same operator, with other options."""
        twin = copy(self)
        twin.build = build
        twin.axes_option = twin._nodata_option = twin._sizes_option = None
        return twin

    def planned(self, build: Callable[..., Op]) -> "Operator":
        """The same operator, with a builder that takes a plan instead of the options."""
        twin = self.with_builder(build)
        twin.key, twin.is_planned = f"plan of {self.name}", True
        return BY_KEY.setdefault(twin.key, twin)
