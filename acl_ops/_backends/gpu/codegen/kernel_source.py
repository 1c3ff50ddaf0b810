"""Writes a launch's kernel: straight code, with a variable for each cell that a thread needs."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from acl_ops._backends.gpu.codegen.cost_model import TileChoice
from acl_ops._backends.gpu.codegen.fields import Field, Slide
from acl_ops._backends.gpu.codegen.programs import TAGS
from acl_ops._backends.gpu.codegen.tiling import ORIGIN, Coordinate, Pack, taps_of
from acl_ops._core import dtypes

#: A cell's coordinate along each axis.
_Cell: TypeAlias = tuple[Coordinate, ...]
#: The last row that a statement depends on. Statements run in its order, which frees registers
#: early.
_Row: TypeAlias = tuple[int, ...]
#: The dtypes that have a quicker way out of a pack than the general one.
_UNPACKINGS = {"bool": "TRUTH_AMONG({0}, {1})", "uint8": "byte_among({0}, {1})"}


class _Variable(NamedTuple):
    name: str
    row: _Row = ()

    def __str__(self) -> str:
        return self.name


class KernelSource:
    """The `text` of the kernel for one launch, and the parameters that it expects.

    Those are `items`, `tiles` and `words`, which has first the `sizes` and then the numbers.
    """

    def __init__(self, choice: TileChoice) -> None:
        self._space, self._tilings, _ = choice
        self._statements: list[tuple[_Row, str]] = []
        self._variables: dict[tuple[str, str], _Variable] = {}
        self._values: dict[int, dict[_Cell, _Variable]] = {}
        #: The position in `words` of each length and stride, by its axis, meaning and value.
        self._sizes: dict[tuple[int, str, int], int] = {}
        #: The task's numbers that the kernel needs, and how many words they take so far.
        self.numbers: list[int] = []
        self._number_words = 0

        group, fields = self._space.group, self._space.fields
        for number, node in enumerate(group.reads):
            self._values[node] = dict(self._loads(node, f"INPUT({number})"))
        #: The formulas. A bool among them may be the result of a comparison: see IN_REGISTER.
        self._tests = {x for x in group.computes if not fields[x].slide}
        for node in group.computes:
            self._values[node] = {at: self._computed(node, at) for at in self._needs(node)}
        stores = [
            store
            for number, node in enumerate(group.writes)
            for store in self._stores(node, f"OUTPUT({number})")
        ]
        self.sizes = [value for _, _, value in self._sizes]
        self.words = self.sizes + [0] * self._number_words
        *faster, slowest = range(len(self._tilings))
        lines = [
            "Index item = GROUP_ID * GROUP + LOCAL_ID;",
            "if (item >= p.items) return;",
            *(f"const Index tile{k} = split_off(&item, p.tiles[{k}]);" for k in faster),
            f"const Index tile{slowest} = item;",
            *(text for _, text in sorted(self._statements, key=lambda each: each[0])),
            # A store would keep the compiler from starting any later load before it.
            *stores,
        ]
        self.text = (
            f"#define SIZE_WORDS {len(self.sizes)}\nKERNEL(chain) {{\n" + "\n".join(lines) + "\n}"
        )
        self.needs_doubles = any(fields[node].dtype == "float64" for node in self._values)

    def _needs(self, node: int) -> Iterator[_Cell]:
        """The cells of a field that a thread needs, in the order of memory."""
        along = (sorted(tiling.needs[node], key=_sort_key) for tiling in self._tilings)
        return (at[::-1] for at in product(*[*along][::-1]))

    def _declared(self, kind: str, text: str, *operands: _Variable, row: _Row = ()) -> _Variable:
        """Declare a variable, for which `@` stands in `text`, or return an equal earlier one."""
        if (found := self._variables.get((kind, text))) is None:
            row = max([row, *(operand.row for operand in operands)])
            found = self._variables[kind, text] = _Variable(f"v{len(self._variables)}", row)
            self._statements.append((row, f"{kind} {text.replace('@', found.name)};"))
        return found

    def _value(self, dtype: str, text: str, *operands: _Variable) -> _Variable:
        return self._declared(
            f"const Value_{TAGS[dtype]}", "@ = " + text.format(*operands), *operands
        )

    def _index(self, text: str) -> _Variable:
        return self._declared("const Index", f"@ = {text}")

    def _size(self, axis: int, meaning: str, value: int) -> str:
        """The C expression for a length or a stride, which is a parameter and not compiled in."""
        return f"p.words[{self._sizes.setdefault((axis, meaning, value), len(self._sizes))}]"

    def _position(self, axis: int, at: Coordinate) -> _Variable:
        base = f"tile{axis}"
        if at.original:
            copy, length, mode = at.original
            arguments = f"{self._position(axis, copy)}, {self._size(axis, 'length', length)}"
            base = self._index(f"original_{mode}({arguments})").name
        return self._index(f"{base} * {at.scale} + {at.offset}")

    def _computed(self, node: int, at: _Cell) -> _Variable:
        field = self._space.fields[node]
        assert field.text
        if field.number is not None:
            first, is_long = self._number_words, dtypes.ITEMSIZE[field.dtype] == 8
            self.numbers.append(field.number)
            self._number_words += 1 + is_long
            return self._value(field.dtype, field.text, _Variable(f"NUMBER({first}, {is_long:d})"))
        if field.slide is None:
            return self._value(field.dtype, field.text, *(self._at(x, at) for x in field.sources))
        axis = self._space.axes.index([field.slide.axis])
        taps = taps_of(field.slide, at[axis])
        cells = [self._tap(field, field.slide, at, axis, tap) for tap in taps]
        if not field.slide.folds:
            return self._value(field.dtype, field.text, *cells)
        return self._folded(
            field, [tap.offset // field.slide.window.dilation for tap in taps], cells
        )

    def _at(self, node: int, at: Sequence[Coordinate]) -> _Variable:
        """The variable for a cell of a field, which is broadcast along its axes of length 1."""
        pairs = zip(at, self._space.lengths[node], strict=True)
        return self._values[node][tuple([own if length > 1 else ORIGIN for own, length in pairs])]

    def _tap(self, field: Field, slide: Slide, at: _Cell, axis: int, tap: Coordinate) -> _Variable:
        """The variable for one tap of a window: its cell, or the fill if it lies outside."""
        (source, fill), tiling, length = field.sources, self._tilings[axis], slide.window.length
        cell = self._at(source, (*at[:axis], tiling.read(slide, tap), *at[axis + 1 :]))
        if field.dtype == "bool" and source in self._tests:
            cell = self._value("bool", "IN_REGISTER({0})", cell)
        if not (slide.copies or tiling.is_inside(tap, length)):
            test = f"(UIndex){self._position(axis, tap)} < {self._size(axis, 'length', length)}"
            cell = self._value(field.dtype, test + " ? {0} : {1}", cell, self._at(fill, at))
        return cell

    def _folded(self, field: Field, offsets: list[int], cells: list[_Variable]) -> _Variable:
        """Join the cells of a window in a tree.

        It splits at the offset with the most trailing zeros, so that neighbouring windows share
        parts.
        """
        if len(cells) == 1:
            return cells[0]
        cut = max(range(1, len(cells)), key=lambda k: offsets[k] & -offsets[k] or 2**32)
        parts = (self._folded(field, offsets[s], cells[s]) for s in (slice(cut), slice(cut, None)))
        assert field.text
        return self._value(field.dtype, field.text, *parts)

    def _loads(self, node: int, array: str) -> Iterator[tuple[_Cell, _Variable]]:
        """Load a field's cells. Those outside the array are read from inside, and never used."""
        dtype, line = self._space.fields[node].dtype, self._space.line
        tag, size = TAGS[dtype], dtypes.ITEMSIZE[dtype]
        packs = self._space.storage[node].packs(self._tilings[line].needs[node])
        for at in self._needs(node):
            pack = self._pack_of(node, at, packs)
            start, first = self._line_start(node, at), self._position(line, pack.first)
            length = self._line_length(node)
            call = "load_pack(@, {}, {})"
            if self._may_leave(node, pack):
                bound = self._size(line, "length", length)
                if length % pack.cells:
                    call = f"load_some(@, {{}}, {{}}, {size}, {first}, {bound})"
                else:
                    first = self._index(f"clamped({first}, {bound} - {pack.cells})")
            address = f"&ELEMENT({tag}, {array}, {start} + {self._stepped(node, line, first)})"
            text = f"@[{-(-pack.cells * size // 4)}]; {call.format(address, pack.cells * size)}"
            row = tuple(_sort_key(own)[0] for own in at[:line:-1])
            words = self._declared("uint", text, row=row)
            cell = _UNPACKINGS.get(dtype, f"DECODE({tag}, unpack({{0}}, {{1}}, {size}))")
            yield at, self._value(dtype, cell, words, _Variable(str(pack.lane)))

    def _stores(self, node: int, array: str) -> Iterator[str]:
        """The statements that store a tile's cells of a result, a pack at a time."""
        dtype, line = self._space.fields[node].dtype, self._space.line
        tag, size = TAGS[dtype], dtypes.ITEMSIZE[dtype]
        packs = self._space.storage[node].packs(self._tilings[line].own[node])
        lanes: list[_Variable] = []
        for backwards in product(*(tiling.own[node] for tiling in self._tilings[::-1])):
            at = backwards[::-1]
            pack = self._pack_of(node, at, packs)
            lanes.append(self._at(node, at))
            if len(lanes) < pack.cells:
                continue
            packing = (f"; pack(@, {k}, {size}, ENCODE({tag}, {x}))" for k, x in enumerate(lanes))
            words = self._declared(
                "uint", f"@[{-(-pack.cells * size // 4)}]{''.join(packing)}", *lanes
            )
            lanes = []

            tests = [
                f"{self._position(axis, at[axis])} < {self._size(axis, 'length', length)}"
                for axis, length in enumerate(self._space.lengths[node])
                if axis != line and not self._tilings[axis].is_inside(at[axis], length)
            ]
            first, length = self._position(line, pack.first), self._line_length(node)
            offset = f"{self._line_start(node, at)} + {self._stepped(node, line, first)}"
            arguments = f"&TARGET({tag}, {array}, {offset}), {words}, {pack.cells * size}"
            call = f"store_pack({arguments});"
            if self._may_leave(node, pack):
                bound = self._size(line, "length", length)
                tests.append(f"{first} < {bound}")
                if length % pack.cells:
                    call = f"store_some({arguments}, {size}, {bound} - {first});"
            yield f"if ({' && '.join(tests)}) {call}" if tests else call

    def _pack_of(self, node: int, at: _Cell, packs: dict[tuple[Coordinate, int], Pack]) -> Pack:
        has_channels = self._space.storage[node].channels > 1
        return packs[at[self._space.line], at[0].offset if has_channels else 0]

    def _line_length(self, node: int) -> int:
        channels = self._space.storage[node].channels or 1
        return self._space.lengths[node][self._space.line] * channels

    def _may_leave(self, node: int, pack: Pack) -> bool:
        """Whether a pack reaches outside its line in any tile."""
        tiling, length = self._tilings[self._space.line], self._line_length(node)
        return pack.first.offset < 0 or tiling.highest(pack.first) + pack.cells > length

    def _line_start(self, node: int, at: _Cell) -> _Variable:
        """The variable for the offset of the line that holds a cell."""
        space, terms = self._space, []
        for axis, length in enumerate(space.lengths[node]):
            in_line = axis == space.line or (axis < space.line and space.storage[node].channels)
            if length > 1 and not in_line:
                position = self._position(axis, at[axis])
                if not self._tilings[axis].is_inside(at[axis], length):
                    bound = self._size(axis, "length", length)
                    position = self._index(f"clamped({position}, {bound} - 1)")
                terms.append(self._stepped(node, axis, position))
        return self._index(" + ".join(terms) or "0")

    def _stepped(self, node: int, axis: int, position: _Variable) -> str:
        storage = self._space.storage[node]
        if axis == self._space.line and storage.channels:
            return position.name
        return f"{position} * {self._size(axis, 'stride', storage.strides[axis])}"


def _sort_key(at: Coordinate) -> tuple[int, ...]:
    """A coordinate's offset from the tile, as if no border moved it, and then tie-breakers."""
    if at.original is None:
        return at.offset, at.scale
    copy = _sort_key(at.original.at)
    return (
        copy[0] * at.scale + at.offset,
        at.scale,
        *copy,
        at.original.length,
        *at.original.mode.encode(),
    )
