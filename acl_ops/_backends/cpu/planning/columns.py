"""Plans the reduction along a row, as passes of window kernels."""

from typing import NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.placement import Struct
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._core.geometry import Window

NOT_AT_ALL, IN_PASSES, BY_PIXEL = range(3)
FOR_INPUT, FOR_RESULT = range(2)
MOST_TAPS = 16

_MOST_LEVELS = 20
#: From this overlap on, windows that share their common cells beat reading each whole.
_SHARING_OVERLAP = 10
#: Pixels this wide fill vectors by themselves, and repay a kernel call each.
_WIDE_PIXEL = 512


class Across(NamedTuple):
    way: int
    kernels: list[str]
    passes: list[Struct]
    overread: int
    #: Whether every pass tiles its rows exactly, so that neighbouring rows can be joined.
    seamless: bool = False


def sharing_levels(window: Window) -> int:
    overlap = (window.size - 1) // window.stride + 1
    if window.dilation > 1 or min(overlap, window.length // window.stride) < _SHARING_OVERLAP:
        return 0
    return min(overlap.bit_length() - 1, (window.outputs - 1).bit_length(), _MOST_LEVELS)


def axis_struct(window: Window) -> Struct:
    inner_stop = (window.length + window.before - window.span) // window.stride + 1
    return window._asdict() | {
        "inner_first": -(-window.before // window.stride),
        "inner_stop": inner_stop,
        "levels": sharing_levels(window),
    }


def is_padded(window: Window) -> bool:
    return window.before > 0 or window.reach > window.length


def plan(window: Window, reduction: Reduction, channels: int) -> Across:
    vector, pixel = isa.vector_bytes(), reduction.size * channels
    size, stride = window.size, window.stride
    by_pixel = Across(BY_PIXEL, ["pixels"], [], vector)
    if size == stride == 1:
        return Across(NOT_AT_ALL, [], [], 0)
    padding = max(window.before, 0) + window.after
    if pixel >= _WIDE_PIXEL or padding > 2 * (window.length + window.outputs) + 64:
        return by_pixel

    chain = _Chain(reduction, pixel, window)
    scalars = channels == 1 and not reduction.paired and window.dilation == 1
    lanes = vector // reduction.size
    if scalars and 2 * size > lanes and stride >= min(lanes, size) and 8 * stride >= size:
        chain.fold(size, stride, lanes)
        return chain.finished(overread=0 if size > 17 * lanes else vector)

    while scalars and size % 2 == stride % 2 == 0:
        size, stride = size // 2, stride // 2
        chain.halve(2, first=size, further=stride)
    if scalars and (size, stride) == (3, 2):
        chain.halve(3, first=1, further=1)
    elif stride == 1:
        chain.slide(size)
    elif pixel <= vector and (size <= MOST_TAPS or stride * pixel < vector):
        chain.slide(size, stride)
    else:
        return by_pixel
    return chain.finished(overread=3 * vector)


def _made(name: str, size: int, target_step: int) -> float:
    """What a kernel counts as made, in fetching ahead, for `size` bytes of its target."""
    if name == "fold":
        return 128
    return size * isa.vector_bytes() / target_step if name == "pick" else size


class _Chain:
    """Builds passes, each of which reads the one before. See Pass in drivers/pooling.pyx."""

    def __init__(self, reduction: Reduction, pixel: int, window: Window) -> None:
        self._reduction = reduction
        self._pixel = pixel
        self._dilation = window.dilation
        self._tiles_row = window.span == window.size == window.stride and not is_padded(window)
        self._kernels: list[str] = []
        self._passes: list[Struct] = []
        self._latest = self._cells = 0

    def finished(self, overread: int) -> Across:
        self._passes[-1]["target"] = -1
        seamless = self._tiles_row and all(p["first"] == p["further"] for p in self._passes)
        kernels = list(dict.fromkeys(self._kernels))
        return Across(IN_PASSES, kernels, self._passes, overread, seamless)

    def fold(self, size: int, stride: int, lanes: int) -> None:
        """Each window to one vector, and that by halves to one lane."""
        table = self._reduction.identity * lanes
        self._add("fold", size, lanes, lanes, table=table, source_step=stride * self._pixel)
        while lanes := lanes // 2:
            self.halve(2, first=lanes, further=lanes)

    def halve(self, taps: int, first: int, further: int) -> None:
        self._add("halve", taps, first, further)
        self._cells = self._latest

    def slide(self, size: int, stride: int = 1) -> None:
        """Windows of `size` cells, one every `stride`."""
        if size == stride == 1:
            return
        vector, pixel = isa.vector_bytes(), self._pixel
        taps, part = self._split(size, 1, stride, direct=min(max(5, 3 * stride), MOST_TAPS))
        if stride == 1:
            self._join("reduce", size, taps, part, 1, 1)
            return
        kept = range(0, vector - pixel + 1, stride * pixel)
        table = bytes(start + byte for start in kept for byte in range(pixel))
        steps = {"source_step": len(kept) * stride * pixel, "target_step": len(table)}
        self._join("pick", size, taps, part, 1, 1, table=table, **steps)

    def _split(self, size: int, first: int, further: int, direct: int) -> tuple[int, int]:
        """See a window as `taps` windows of `part` cells and at most one cell more, and make
        those parts. So the passes grow with the logarithm of the size."""
        if size <= direct:
            return size, 1
        taps = next(n for n in (4, 5, 3, 2) if size % n <= 1 and size % n + n <= 5)
        part = size // taps
        first += (taps - 1) * part * self._dilation
        self._join("reduce", part, *self._split(part, first, further, direct=5), first, further)
        return taps, part

    def _join(
        self,
        name: str,
        size: int,
        taps: int,
        part: int,
        first: int,
        further: int,
        **constants: object,
    ) -> None:
        odd = size - taps * part
        if taps + odd == 1 and name == "reduce":
            return
        cell = self._pixel * self._dilation
        self._add(name, taps + odd, first, further, **constants)
        self._passes[-1]["step"] = part * cell
        if odd:
            self._passes[-1] |= {"base": self._cells, "base_offset": (size - 1) * cell}

    def _add(self, name: str, taps: int, first: int, further: int, **constants: object) -> None:
        target = min({1, 2, 3} - {self._latest, self._cells})
        kernel = ports.kernel("window", f"{name} {self._reduction.name}", **constants)  # type: ignore[arg-type]
        self._kernels.append(name)
        self._passes.append(
            {
                "kernel": kernel,
                "source": self._latest,
                "target": target,
                "base": -1,
                "base_offset": 0,
                "taps": taps,
                "step": 0,
                "first": first,
                "further": further,
                "fetches": FOR_INPUT,
                "made": _made(name, further * self._pixel, kernel["target_step"]),
            }
        )
        self._latest = target
