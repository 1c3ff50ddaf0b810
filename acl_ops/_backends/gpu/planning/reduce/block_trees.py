"""Decides how long windows along one axis share their work.

A *team* of threads may divide one window's taps. A *block tree* holds the partial results of ever
longer blocks of taps, so that a window reads only a few: see kernels/reduce/block_tree.h.
"""

from typing import NamedTuple

from acl_ops._core.geometry import Window

#: A team grows until no member has more taps than this, which is two batches of loads in
#: kernels/reduce/line.h.
_TAPS_PER_MEMBER = 16
#: A tree pays where windows would read each cell more often than this.
_MOST_REREADS = 32
#: The same for runs of windows. On an H200 a tree loses at 6 reads and wins at 19.
_MOST_RUN_REREADS = 8
#: So many threads fill a GPU.
_BUSY_THREADS = 2**17
#: A tree also pays where fewer threads than that would each read more taps than this.
_LONGEST_LOOP = 64
#: In such a tree, each member of a team reads so many taps of each block.
_BLOCK_TAPS_PER_MEMBER = 32
#: Overlapping windows read up to two blocks' worth of each level, so their blocks are short.
_SLIDING_SHIFT = 3


class BlockTree(NamedTuple):
    """The shape of a block tree."""

    #: A block joins 2**shift blocks of the level below.
    shift: int
    #: The length of each level, from the finest up.
    lengths: list[int]


def team_for(taps: int, group: int) -> int:
    """The number of threads that share a window of so many taps."""
    return min(1 << ((taps - 1) // _TAPS_PER_MEMBER).bit_length(), group)


def is_loop_acceptable(taps: int, threads: int) -> bool:
    """Whether so many `threads` can each read so many `taps` without leaving a GPU idle."""
    return taps <= _LONGEST_LOOP or threads >= _BUSY_THREADS


def plan(window: Window, padded: bool, team: int, run: int, threads: int) -> BlockTree | None:
    """The tree for some windows, or None if reading the cells is quicker.

    A team takes `run` windows, which share their taps. Long loops get no tree if the launch's
    `threads` fill a GPU.
    """
    cells, taps = len(window.extent(padded)), window.most_taps(padded)
    rereads = max(_MOST_REREADS, _MOST_RUN_REREADS * run)
    if taps * window.outputs > rereads * max(cells, window.outputs):
        shift = _SLIDING_SHIFT
    elif not is_loop_acceptable(-(-taps // team), threads):
        shift = (team * _BLOCK_TAPS_PER_MEMBER).bit_length() - 1
    else:
        return None
    levels, in_line = max(1, (taps.bit_length() - 2) // shift), -(-cells // window.dilation)
    lengths = [(in_line >> shift * (level + 1)) * window.dilation for level in range(levels)]
    return BlockTree(shift, lengths)
