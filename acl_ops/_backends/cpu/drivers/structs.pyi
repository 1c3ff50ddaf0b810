"""structs.pxd and the kernels' .pxd files say what these mean."""

from enum import IntEnum

CACHE_LINE: int
FIELDS: dict[str, tuple[str, ...]]
FILLER_BYTES: int
FOLD_MADE_BYTES: int
FOLD_SHORT_VECTORS: int
GUARD_BYTES: int
KERNELS_WITH_CONSTANTS: frozenset[str]
LEAST_PREFETCHED_BYTES: int
MOST_FLAT_TAPS: int
MOST_LEVELS: int
MOST_OPERANDS: int
MOST_STREAMS: int
MOST_TAPS: int
OVERREAD_VECTORS: int
PACE_UNIT: int
PASS_BUFFERS: int
QUARTERS: int
REDUCED_ROWS: int
RESULT_ROWS: int
STATE_BYTES: int
TAP_BYTES: int
WIDEST_VECTOR: int

class Across(IntEnum):
    NOT_AT_ALL = ...
    IN_PASSES = ...
    BY_PIXEL = ...

class Edge(IntEnum):
    REPLICATE = ...
    MIRROR = ...
    CONSTANT = ...

class Fetch(IntEnum):
    FOR_INPUT = ...
    FOR_RESULT = ...
    FOR_NEITHER = ...

class Share(IntEnum):
    IF_CHOSEN = ...
    WHOLE = ...
    IF_HELD = ...
    WEIGHTED = ...
