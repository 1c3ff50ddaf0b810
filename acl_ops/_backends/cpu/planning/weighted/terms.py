"""Turns the table of a resampled axis into the terms that its kernels take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu.planning.tiling.scratch import round_up
from acl_ops._core import dtypes
from acl_ops._core.spacing import Table

#: As in simd/packs.h.
PACK_BYTES = 16
_NO_SHUFFLES = np.zeros(0, np.uint8)


class Terms(NamedTuple):
    """Output `o` adds up the terms from `bounds[o]` up to `bounds[o + 1]`.

    A term is a line of cells with one weight, or a *load* as TabledRows (kernels/weighing.pxd) has
    it. All arrays are contiguous.
    """

    bounds: NDArray[np.intp]
    #: The bytes from the first cell to each term's.
    offsets: NDArray[np.intp]
    weights: NDArray[Any]
    shuffles: NDArray[np.uint8] = _NO_SHUFFLES


def of_lines(table: Table, step: int, lane: str) -> Terms:
    """A term for each weight that is not zero, whose cells have offsets `step` apart."""
    is_read = table.weights != 0
    weights = table.weights[is_read].astype(dtypes.working_float(lane))
    return Terms(_bounds(is_read.sum(axis=1)), table.cells[is_read] * step, weights)


def span_bytes(vector: int) -> int:
    """The part of a vector that a shuffle keeps within: SPAN_BYTES in simd."""
    return PACK_BYTES if vector == 2 * PACK_BYTES else vector


def shuffled(table: Table, channels: int, lane: str, vector: int) -> Terms:
    """Loads for vectors of results. For each tap, they cover the cells of all a vector's lanes.

    A load has an offset for each of its spans.
    """
    size, taps = dtypes.ITEMSIZE[lane], table.weights.shape[1]
    width, spans = span_bytes(vector) // size, vector // span_bytes(vector)
    cells: NDArray[np.int64] = (table.first[:, None] * channels + np.arange(channels)).ravel()
    weights = np.repeat(table.weights, channels, axis=0)
    # Both get the axes (vectors, taps, spans, lanes). The lanes past the end weigh nothing.
    spare = -len(cells) % (spans * width)
    cells = np.pad(cells, (0, spare), "edge").reshape(-1, 1, spans, width)
    cells = cells + np.arange(taps)[:, None, None] * channels
    weights = np.pad(weights, ((0, spare), (0, 0))).reshape(-1, spans, width, taps)
    is_read = (weights := weights.transpose(0, 3, 1, 2)) != 0
    lowest = cells.min(axis=3, where=is_read, initial=np.iinfo(np.intp).max)
    of_vector, of_tap, of_span, of_lane = np.nonzero(is_read)
    read = cells[is_read]
    part, place = np.divmod(read - lowest[of_vector, of_tap, of_span], width)

    is_used = np.zeros((len(cells), taps, int(part.max()) + 1), bool)
    is_used[of_vector, of_tap, part] = True
    load = (is_used.cumsum() - 1).reshape(is_used.shape)[of_vector, of_tap, part]
    offsets = np.empty((int(is_used.sum()), spans), np.intp)
    offsets[load] = read[:, None] * size  # A span that needs nothing still has to read some cells.
    offsets[load, of_span] = (read - place) * size
    factors = np.zeros((len(offsets), spans, width), lane)
    is_mask = lane in dtypes.INTEGERS
    factors[load, of_span, of_lane] = dtypes.integer_range(lane)[1] if is_mask else weights[is_read]
    places = np.zeros((len(offsets), spans, width, 1), np.uint8)
    places[load, of_span, of_lane, 0] = place * size
    shuffles = (places + np.arange(size)).astype(np.uint8)
    return Terms(_bounds(is_used.sum(axis=(1, 2))), offsets, factors, shuffles)


def packed(table: Table, lane: str, vector: int) -> Terms:
    """For vectors of grey results, terms that are a pack of neighbouring taps for each result.

    A term's packs lie in the order in which `packs` loads them: first that of every pack's first
    result, then that of every pack's second.
    """
    size, (outputs, taps) = dtypes.ITEMSIZE[lane], table.weights.shape
    lanes, width = vector // size, PACK_BYTES // size
    weights: NDArray[Any] = np.zeros((round_up(outputs, lanes), round_up(taps, width)), lane)
    weights[:outputs, :taps] = table.weights
    weights = weights.reshape(len(weights), -1, width)
    first = np.append(table.first, table.first[-1:].repeat(len(weights) - outputs))
    cells = first[:, None] + weights.any(axis=2) * np.arange(weights.shape[1]) * width
    # Both get the axes (vectors, terms, results of a pack, packs), and weights their taps too.
    shape = -1, lanes // width, width, weights.shape[1]
    cells = cells.reshape(shape).transpose(0, 3, 2, 1)
    weights = weights.reshape(*shape, width).transpose(0, 3, 2, 1, 4)
    is_used = np.asarray(weights.any(axis=(2, 3, 4)))
    is_used[:, 0] = True  # The first term is what clears the results.
    offsets, factors = (np.ascontiguousarray(x[is_used]) for x in (cells * size, weights))
    return Terms(_bounds(is_used.sum(axis=1)), offsets, factors)


def dotted(table: Table, channels: int, lane: str, vector: int) -> Terms:
    """Loads along each result's window, in which other channels weigh nothing."""
    size, (outputs, taps) = dtypes.ITEMSIZE[lane], table.weights.shape
    lanes, span = vector // size, (taps - 1) * channels + 1
    weights = np.zeros((outputs, channels, round_up(span, lanes)), lane)
    weights[:, :, :span:channels] = table.weights[:, None]
    weights = weights.reshape(outputs * channels, -1, lanes)
    is_used = weights.any(axis=2)
    cells = (table.first[:, None] * channels + np.arange(channels)).reshape(-1, 1)
    offsets = (cells + np.arange(is_used.shape[1]) * lanes)[is_used] * size
    return Terms(_bounds(is_used.sum(axis=1)), offsets, weights[is_used])


def _bounds(counts: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.concatenate([[0], counts.cumsum()])
