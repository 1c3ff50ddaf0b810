"""How long windows along one axis share their work: in teams of threads, and through a pyramid
whose levels hold ever longer blocks of taps. See kernels/reduce/block_tree.h."""

from typing import NamedTuple

from acl_ops._core.geometry import Window

#: A team grows until each member has no more taps than this.
_TAPS_PER_MEMBER = 16
#: A pyramid pays where windows would read each cell more often than this,
_MOST_REREADS = 32
#: or runs of them would (on an H200 it loses at 6 reads and wins at 19),
_MOST_RUN_REREADS = 8
#: or where fewer threads than fill a GPU would each walk more taps than this.
_BUSY_THREADS = 2**17
_LONGEST_LOOP = 64
#: The taps that a thread then has of each block.
_BLOCK_TAPS_PER_MEMBER = 32
#: Overlapping windows read up to two blocks' worth of each level, so their blocks are short.
_SLIDING_SHIFT = 3


class BlockTree(NamedTuple):
    #: A block joins 2**shift of the level below.
    shift: int
    #: Of each level, from the finest up.
    lengths: list[int]


def team_for(taps: int, group: int) -> int:
    """The threads that share so many taps."""
    return min(1 << ((taps - 1) // _TAPS_PER_MEMBER).bit_length(), group)


def is_loop_acceptable(taps: int, threads: int) -> bool:
    return taps <= _LONGEST_LOOP or threads >= _BUSY_THREADS


def plan(window: Window, padded: bool, team: int, run: int, threads: int = 0) -> BlockTree | None:
    """None if reading the cells is quicker. A team takes `run` windows, which share their taps.

    Given the launch's `threads`, it leaves long walks to them if they fill a GPU.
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
