"""Plans the step from a window's sum to the result."""

from typing import NamedTuple

from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.columns import axis_struct, is_padded
from acl_ops._backends.cpu.planning.placement import Box, Scratch, Struct, padded
from acl_ops._backends.cpu.planning.ports import ABSENT
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Pool

_ROOTED, _ROUNDED = 1, 2


class Means(NamedTuple):
    """How sums are divided, and the dtype that this leaves them in."""

    divide: Struct
    lane: str
    join_halves: Struct
    add_padding: Struct
    counted: bool
    #: Of every window, or 0 where they differ.
    divisor: int
    count_padding: bool
    rows: Window
    columns: Window

    def struct(self, sums: Reduction, tile: Box, scratch: Scratch) -> Struct:
        size = 8 if dtypes.ITEMSIZE[self.lane] == 8 else 4
        row_table = size * tile.rows
        joined_rows = tile.planes * tile.rows if self.divisor and not self.counted else 1
        column_table = padded(size * tile.columns * tile.channels * joined_rows)
        return {
            "divide": self.divide,
            "join_halves": self.join_halves,
            "add_padding": self.add_padding,
            "sum_size": sums.size,
            "mean_size": dtypes.ITEMSIZE[self.lane],
            "divisor_size": size,
            "counted": self.counted,
            "divisor": self.divisor,
            "count_padding": self.count_padding,
            "rows": axis_struct(self.rows),
            "columns": axis_struct(self.columns),
            "row_tables": scratch.take(2 * row_table + size),
            "row_table_bytes": row_table,
            "column_tables": scratch.take(column_table * (1 if self.add_padding is ABSENT else 2)),
            "column_table_bytes": column_table,
        }


def plan(task: Pool, sums: Reduction, rows: Window, columns: Window) -> Means | None:
    """None where converting the sums is enough. The windows are in memory order."""
    result = task.outputs[0].dtype
    if task.mode == "sum" and (result in dtypes.FLOATS) == (sums.lane in dtypes.FLOATS):
        return None
    halves = len(sums.streams) == 2 and sums.lane == "int64"
    counted = len(sums.streams) == 2 and not halves
    windows = rows, columns
    cells = rows.size * columns.size
    padless = not any(map(is_padded, windows))
    alike = padless or (task.count_padding and all(w.reach <= w.length + w.after for w in windows))
    adds_padding = counted and task.count_padding and not padless
    divisor = cells if alike else 0
    if task.mode == "sum" or counted:
        divisor = 0 if adds_padding else 1

    if result in dtypes.FLOATS:
        narrow = result != "float64" and dtypes.ITEMSIZE[sums.lane] < 8
        lane = "float32" if narrow else "float64"
        name = f"divide {'float64' if halves else sums.lane} {lane}"
        divide = ports.kernel("divide", name, integers=[_ROOTED * (task.mode == "rms")])
    else:
        divide, lane = _integer_division(sums.lane, dtypes.ITEMSIZE[result], cells, divisor)
    return Means(
        divide,
        lane,
        ports.kernel("divide", "join_halves") if halves else ABSENT,
        ports.kernel("divide", f"add_padding {lane}") if adds_padding else ABSENT,
        counted,
        divisor,
        task.count_padding,
        rows,
        columns,
    )


def _integer_division(sums: str, size: int, cells: int, divisor: int) -> tuple[Struct, str]:
    if sums == "int16" and 1 < divisor <= 128 and divisor.bit_count() == 1:
        return ports.kernel("divide", "shift", integers=[divisor.bit_length() - 1]), "int8"
    # A quotient that is no tie lies 1 / (2 * cells) or more from one: the float must resolve that.
    bits = 8 * size + (cells - 1).bit_length() + 1
    if bits <= 24 and sums != "int64":
        return ports.kernel("divide", f"divide {sums} float32", integers=[_ROUNDED]), "int32"
    if bits <= 53 or sums != "int64":
        return ports.kernel("divide", f"divide {sums} float64", integers=[_ROUNDED]), "int64"
    return ports.kernel("divide", "divide_exactly"), "int64"
