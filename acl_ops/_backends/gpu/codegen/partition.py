"""Divides a chain's fields among launches.

A field's *level* is how many slides lie between it and memory. A launch takes some whole levels.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from acl_ops._backends.gpu.codegen.cost_model import TileChoice, best_tile
from acl_ops._backends.gpu.codegen.fields import ExternalStage, Fields
from acl_ops._backends.gpu.codegen.tiling import FieldGroup, IterationSpace, OversizeError
from acl_ops._backends.gpu.views import View

#: OpenCL promises a kernel 1024 bytes of parameters. This leaves room for the tiles and lengths.
_MOST_PARAMETER_BYTES = 768


class Levels:
    """The fields that a chain's results need, by level."""

    def __init__(self, fields: Fields, results: Sequence[int]) -> None:
        self._fields = fields
        made_by = {target: stage for stage in fields.external_stages for target in stage.targets}

        def sources(node: int) -> Sequence[int]:
            return made_by[node].sources if node in made_by else fields[node].sources

        live = set(results)
        for node in reversed(range(len(fields))):
            if node in live:
                live.update(sources(node))
        self._external_stages = [
            each for each in fields.external_stages if not live.isdisjoint(each.targets)
        ]
        #: The fields that go to memory however the levels are divided.
        self._stored = {*results, *(x for each in self._external_stages for x in each.sources)}
        self._levels: dict[int, int] = {}
        #: For each field, what a later launch would read to have its cells: the field itself, or
        #: fields that take less traffic and from which it can be computed again.
        self._checkpoints: dict[int, set[int]] = {}
        #: The levels that have to end a launch, since an external stage reads from them.
        self._forced_ends = set()
        for node in sorted(live):
            level = max((self._levels[x] for x in sources(node)), default=0)
            self._checkpoints[node] = self._checkpoint(node)
            waits = node in made_by and any(fields[x].text for x in sources(node))
            if waits:
                self._forced_ends.add(level)
            slides = fields[node].slide and self._checkpoints[node]
            self._levels[node] = level + bool(waits or slides)

        self._count = 1 + max(self._levels.values())
        #: For each level, the fields that later launches read if it ends a launch.
        self._crossing: list[set[int]] = [set() for _ in range(self._count)]
        for node, level in self._levels.items():
            for source in fields[node].sources:
                for earlier in range(self._levels[source], level):
                    self._crossing[earlier] |= self._checkpoints[source]

    def _checkpoint(self, node: int) -> set[int]:
        field = self._fields[node]
        others = set().union(*(self._checkpoints[source] for source in field.sources))
        if field.text is None or node in self._stored:
            return {node}
        costs_more = sum(map(self._traffic, others)) >= self._traffic(node)
        return {node} if others and (field.slide or costs_more) else others

    def _traffic(self, node: int) -> int:
        """The bytes that it takes to hand a field to a later launch."""
        is_in_memory = self._fields[node].text is None or node in self._stored
        return self._fields[node].nbytes * (1 if is_in_memory else 2)

    def fit(self) -> bool:
        """Whether any division is possible, which it is if each level fits a launch of its own."""
        groups = (self._group(level, level) for level in range(self._count))
        return all(map(self._has_room, groups))

    def divided(self, view_of: Callable[[int], View]) -> Iterator[ExternalStage | TileChoice]:
        """The launches and external stages, in order.

        A launch takes one more level for as long as that beats giving the level its own launch.
        """

        def tiled(group: FieldGroup) -> TileChoice:
            return best_tile(IterationSpace(self._fields, group, view_of))

        def estimate(group: FieldGroup) -> float:
            if not group.writes:
                return 0
            try:
                return tiled(group).time if self._has_room(group) else inf
            except OversizeError:
                return inf

        first = 0
        while first < self._count:
            last, least = first, estimate(self._group(first, first))
            while last + 1 < self._count and last not in self._forced_ends:
                joint = estimate(self._group(first, last + 1))
                if joint == inf or joint > least + estimate(self._group(last + 1, last + 1)):
                    break
                last, least = last + 1, joint
            yield from (e for e in self._external_stages if first <= self._level_of(e) <= last)
            group = self._group(first, last)
            if least == inf:  # Its results have such different strides that no tile serves all.
                yield from (tiled(self._group(first, last, [y])) for y in group.writes)
            elif group.writes:
                yield tiled(group)
            first = last + 1

    def _level_of(self, stage: ExternalStage) -> int:
        return next(self._levels[node] for node in stage.targets if node in self._levels)

    def _group(self, first: int, last: int, writes: list[int] | None = None) -> FieldGroup:
        """The fields of a launch of the levels `first` to `last`, or of only some `writes`."""
        fields, levels = self._fields, self._levels
        if writes is None:
            wanted = sorted(self._crossing[last] | self._stored)
            writes = [x for x in wanted if fields[x].text and first <= levels[x] <= last]
        given = self._crossing[first - 1] | self._stored
        reads, computes, waiting = set(), set(), [*writes]
        while waiting:
            node = waiting.pop()
            if fields[node].text is None or (levels[node] < first and node in given):
                reads.add(node)
            elif node not in computes:
                computes.add(node)
                waiting += fields[node].sources
        return FieldGroup(sorted(reads), sorted(computes), writes)

    def _has_room(self, group: FieldGroup) -> bool:
        """Whether a launch's parameters fit. Each array takes an address, an offset and strides."""
        fields = [self._fields[node] for node in group.reads + group.computes]
        arrays = len(group.reads + group.writes)
        numbers = sum(x.number is not None for x in fields)
        return arrays * (16 + 8 * len(self._fields.order)) + 16 * numbers <= _MOST_PARAMETER_BYTES
