"""The named pairs that operators return."""

from typing import Generic, NamedTuple, TypeVar

ArrayT = TypeVar("ArrayT")


class ValuesIndices(NamedTuple, Generic[ArrayT]):
    values: ArrayT
    indices: ArrayT


class Gradient(NamedTuple, Generic[ArrayT]):
    gx: ArrayT
    gy: ArrayT


class MagnitudePhase(NamedTuple, Generic[ArrayT]):
    magnitude: ArrayT
    phase: ArrayT
