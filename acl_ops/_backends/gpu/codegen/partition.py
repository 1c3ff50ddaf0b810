"""Divides a chain's fields among launches.

A field's *level* is how many slides lie between it and memory. A launch takes some levels whole.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from acl_ops._backends.gpu.codegen.cost_model import Paving, best_paving
from acl_ops._backends.gpu.codegen.fields import Errand, Fields
from acl_ops._backends.gpu.codegen.tiling import Lattice, OversizeError, Section
from acl_ops._backends.gpu.views import View

#: OpenCL promises a kernel 1024 bytes of parameters. This leaves room for the tiles and lengths.
_MOST_PARAMETER_BYTES = 768


class Levels:
    def __init__(self, fields: Fields, results: Sequence[int]) -> None:
        self._fields = fields
        errands = {target: errand for errand in fields.errands for target in errand.targets}

        def sources(place: int) -> Sequence[int]:
            return errands[place].sources if place in errands else fields[place].sources

        live = set(results)
        for place in reversed(range(len(fields))):
            live.update(sources(place) if place in live else ())
        self._errands = [each for each in fields.errands if not live.isdisjoint(each.targets)]
        #: What goes to memory however the levels are divided.
        self._stored = {*results, *(x for each in self._errands for x in each.sources)}
        self._levels: dict[int, int] = {}
        #: For each field, what a later launch would read to have its cells: itself, or fields
        #: that it is a formula of and that cost less.
        self._stand_bys: dict[int, set[int]] = {}
        #: The levels that have to end a launch, since an errand reads from them.
        self._ends = set()
        for place in sorted(live):
            level = max((self._levels[x] for x in sources(place)), default=0)
            self._stand_bys[place] = self._stand_by(place)
            waits = place in errands and any(fields[x].text for x in sources(place))
            self._ends.update([level] * waits)
            slides = fields[place].slide and self._stand_bys[place]
            self._levels[place] = level + bool(waits or slides)

        self._count = 1 + max(self._levels.values())
        #: For each level, what is read later if it ends a launch.
        self._crossing: list[set[int]] = [set() for _ in range(self._count)]
        for place, level in self._levels.items():
            for source in fields[place].sources:
                for earlier in range(self._levels[source], level):
                    self._crossing[earlier] |= self._stand_bys[source]

    def _stand_by(self, place: int) -> set[int]:
        field = self._fields[place]
        others = set().union(*(self._stand_bys[source] for source in field.sources))
        if field.text is None or place in self._stored:
            return {place}
        is_dearer = sum(map(self._traffic, others)) >= self._traffic(place)
        return {place} if others and (field.slide or is_dearer) else others

    def _traffic(self, place: int) -> int:
        """The bytes that it takes to hand a field to a later launch."""
        is_there = self._fields[place].text is None or place in self._stored
        return self._fields[place].nbytes * (1 if is_there else 2)

    def fit(self) -> bool:
        """Whether any division is possible."""
        sections = (self._section(level, level) for level in range(self._count))
        return all(map(self._has_room, sections))

    def divided(self, view_of: Callable[[int], View]) -> Iterator[Errand | Paving]:
        """A launch takes one more level for as long as that beats giving the level its own."""

        def tiled(section: Section) -> Paving:
            return best_paving(Lattice(self._fields, section, view_of))

        def time(section: Section) -> float:
            if not section.writes:
                return 0
            try:
                return tiled(section).time if self._has_room(section) else inf
            except OversizeError:
                return inf

        first = 0
        while first < self._count:
            last, least = first, time(self._section(first, first))
            while last + 1 < self._count and last not in self._ends:
                joint = time(self._section(first, last + 1))
                if joint == inf or joint > least + time(self._section(last + 1, last + 1)):
                    break
                last, least = last + 1, joint
            yield from (e for e in self._errands if first <= self._level_of(e) <= last)
            section = self._section(first, last)
            if least == inf:  # Its results advance at very different paces.
                yield from (tiled(self._section(first, last, [y])) for y in section.writes)
            elif section.writes:
                yield tiled(section)
            first = last + 1

    def _level_of(self, errand: Errand) -> int:
        return next(self._levels[place] for place in errand.targets if place in self._levels)

    def _section(self, first: int, last: int, writes: list[int] | None = None) -> Section:
        fields, levels = self._fields, self._levels
        if writes is None:
            wanted = sorted(self._crossing[last] | self._stored)
            writes = [x for x in wanted if fields[x].text and first <= levels[x] <= last]
        given = self._crossing[first - 1] | self._stored
        reads, computes, waiting = set(), set(), [*writes]
        while waiting:
            place = waiting.pop()
            if fields[place].text is None or (levels[place] < first and place in given):
                reads.add(place)
            elif place not in computes:
                computes.add(place)
                waiting += fields[place].sources
        return Section(sorted(reads), sorted(computes), writes)

    def _has_room(self, section: Section) -> bool:
        """Each array takes an address, an offset and its strides."""
        fields = [self._fields[place] for place in section.reads + section.computes]
        arrays, numbers = (
            len(section.reads + section.writes),
            sum(x.number is not None for x in fields),
        )
        return arrays * (16 + 8 * len(self._fields.order)) + 16 * numbers <= _MOST_PARAMETER_BYTES
