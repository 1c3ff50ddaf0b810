"""Quantiles and majorities of windows that overlap, under any footprint. It makes a Sampling.

A tile's windows are taken in blocks, as blocks.pxi describes. One window winds through all the
positions of a block, and at each step only the cells on its two edges change. For a quantile it is
a set of ordinals, in which the answer moves by counting bits. For a majority it counts each code.

The sources and targets are as in selection.pxi, with the planes as further rows. `offsets` has the
bytes from tap to tap along each axis, and then from window to window. A window has `run` cells.
`weights` lists them as int32 offsets in a block. After those come, for each axis, the cells that
leave a window as it moves on, and as many that enter it.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Sampling
from acl_ops._backends.cpu.kernels.sampled_windows cimport lower_depth, upper_depth, valid_cells
from acl_ops._backends.cpu.kernels.vectors cimport Signed as Key, lowest
from acl_ops._backends.cpu.kernels.watch cimport is_stopped, stops_before
from acl_ops._backends.cpu.records.constants cimport (
    BINS, CACHE_LINE, LEAST_ORDINAL_BYTES, BlockAxis, OrdinalsConstants
)


cdef extern from "simd/sorting.h" namespace "simd" nogil:
    int bit_count(uint64_t word)
    int first_bit(uint64_t word)
    int bit_of_rank(uint64_t word, int rank)


cdef enum:
    # A set also counts each section of so many words, if the answer might have far to move.
    SECTION_WORDS = 64
    SECTION_CELLS = 64 * SECTION_WORDS
    # That costs about as much for each cell of an edge as it does to walk over so many words.
    WORDS_PER_EDGE_CELL = 64
    # The children of a node in a majority's tree, which fill a vector or two. So many levels
    # hold the codes of any block.
    FAN_OUT = 16
    MOST_LEVELS = 7


cdef enum Tally:
    ORDINALS
    ORDINALS_IN_SECTIONS
    CODES


cdef struct Contents:
    # Each cell's ordinal or code. If the block has NaN, those are from `first_nan` on.
    const uint32_t* numbers
    bint has_nans
    uint32_t first_nan
    Py_ssize_t nans
    # A set of ordinals: a bit for each, and the counts of any sections.
    uint64_t* bits
    uint32_t* sections
    # The word in which the last answer lay, and how many bits are set before it.
    Py_ssize_t word
    Py_ssize_t below
    # A tree whose leaves count the codes. A node is at least as high as its children.
    uint32_t* levels[<int>MOST_LEVELS]
    int root


cdef inline void change(
    Tally tally, Contents* window, uint32_t number, bint enters, Py_ssize_t* below
) noexcept nogil:
    cdef uint32_t count
    cdef int level
    if tally == CODES:
        count = window.levels[0][number] + (1 if enters else -1)
        window.levels[0][number] = count
        for level in range(1, window.root + 1 if enters else 0):
            number //= FAN_OUT
            window.levels[level][number] = max(window.levels[level][number], count)
        return
    window.bits[number // 64] ^= <uint64_t>1 << number % 64
    below[0] += <Py_ssize_t>(number // 64) < window.word
    if tally == ORDINALS_IN_SECTIONS:
        window.sections[number // SECTION_CELLS] += 1 if enters else -1


cdef inline void exchange(
    Tally tally, Contents* window, Py_ssize_t origin, const int32_t* leaving,
    const int32_t* entering, Py_ssize_t count
) noexcept nogil:
    """Take out some cells unless those are NULL, and put in as many. Offsets are from `origin`."""
    cdef const uint32_t* numbers = window.numbers + origin
    cdef Py_ssize_t gone = 0, come = 0, i
    for i in range(count):
        if leaving:
            change(tally, window, numbers[leaving[i]], False, &gone)
        change(tally, window, numbers[entering[i]], True, &come)
    window.below += come - gone
    for i in range(count if window.has_nans else 0):
        window.nans += numbers[entering[i]] >= window.first_nan
        window.nans -= leaving != NULL and numbers[leaving[i]] >= window.first_nan


cdef inline Py_ssize_t ordinal_of_rank(
    Tally tally, Contents* window, Py_ssize_t rank
) noexcept nogil:
    cdef Py_ssize_t word = window.word, below = window.below, count
    cdef bint has_sections = tally == ORDINALS_IN_SECTIONS
    while below > rank:
        if has_sections and word % SECTION_WORDS == 0:
            while below - window.sections[word // SECTION_WORDS - 1] > rank:
                word -= SECTION_WORDS
                below -= window.sections[word // SECTION_WORDS]
        word -= 1
        below -= bit_count(window.bits[word])
    count = bit_count(window.bits[word])
    while below + count <= rank:
        word, below = word + 1, below + count
        if has_sections and word % SECTION_WORDS == 0:
            while below + window.sections[word // SECTION_WORDS] <= rank:
                below += window.sections[word // SECTION_WORDS]
                word += SECTION_WORDS
        count = bit_count(window.bits[word])
    window.word, window.below = word, below
    return 64 * word + bit_of_rank(window.bits[word], rank - below)


cdef inline uint32_t highest_child(const uint32_t* children) noexcept nogil:
    """Its height times FAN_OUT, and its place reversed, so that the first of equal ones wins."""
    cdef uint32_t best = 0, i
    for i in range(<uint32_t>FAN_OUT):
        best = max(best, children[i] * FAN_OUT + (FAN_OUT - 1 - i))
    return best


cdef inline uint32_t commonest_code(Contents* window) noexcept nogil:
    """Descend by the highest nodes. One that proves higher than its children is lowered first."""
    cdef int level = window.root
    cdef uint32_t parent = 0, best
    while True:
        best = highest_child(window.levels[level] + parent * FAN_OUT)
        if level < window.root and best // FAN_OUT < window.levels[level + 1][parent]:
            window.levels[level + 1][parent] = best // FAN_OUT
            level, parent = level + 1, parent // FAN_OUT
            continue
        parent = parent * FAN_OUT + (FAN_OUT - 1 - best % FAN_OUT)
        if level == 0:
            return parent
        level -= 1


cdef inline void choose(
    Tally tally, const Sampling* work, const KeyBlock* block, Contents* window, Py_ssize_t result,
    const Key* keys
) noexcept nogil:
    cdef Py_ssize_t depth, ordinal, missing
    cdef uint64_t later
    cdef Key low, high
    if window.nans:
        low = high = ~lowest(<Key*>NULL)
    elif tally == CODES:
        missing = work.run - valid_cells(work, result, work.run)
        window.levels[0][0] -= missing
        low = high = key_of_code(block, keys, commonest_code(window))
        window.levels[0][0] += missing
    else:
        depth = lower_depth(work, result)
        ordinal = ordinal_of_rank(tally, window, work.run - 1 - depth)
        low = high = keys[cell_of(block.items[ordinal])]
        if upper_depth(work, result) != depth:
            later = window.bits[window.word] >> ordinal % 64 >> 1
            if later:
                ordinal += 1 + first_bit(later)
            else:
                ordinal = ordinal_of_rank(tally, window, work.run - depth)
            high = keys[cell_of(block.items[ordinal])]
    put_keys(work, result, low, high, <Key*>NULL)


# How a window moves along one axis, and where it is.
cdef struct Move:
    const int32_t* leaving
    const int32_t* entering
    Py_ssize_t edge
    # What a step adds to the window's first cell and to its result's number, and to the first cell
    # that the two lists count from.
    Py_ssize_t cell_step
    Py_ssize_t result_step
    Py_ssize_t lead
    Py_ssize_t steps
    Py_ssize_t steps_left


cdef inline void turn_back(Move* move) noexcept nogil:
    move.leaving, move.entering = move.entering, move.leaving
    move.cell_step, move.result_step = -move.cell_step, -move.result_step
    move.lead, move.steps_left = min(move.cell_step, 0), move.steps


cdef inline void list_moves(
    const Sampling* work, const KeyBlock* block, Move* moves
) noexcept nogil:
    """From the axis along which the window moves most often."""
    cdef const OrdinalsConstants* asked = &work.kernel.constants.ordinals
    cdef const int32_t* cells = <const int32_t*>work.weights + work.run
    cdef Move* move
    cdef int turn, axis
    for axis in range(3):
        for turn in range(3):
            if asked.travel[turn] == axis:
                move = moves + turn
        move.edge, move.lead = asked.axes[axis].edge, 0
        move.leaving, move.entering, cells = cells, cells + move.edge, cells + 2 * move.edge
        move.cell_step = asked.axes[axis].taps_apart * block.spans[axis].pitch
        move.result_step = block.spans[axis].result_step
        move.steps = move.steps_left = block.spans[axis].outputs - 1


cdef inline void wind(
    Tally tally, const Sampling* given, const KeyBlock* block, Contents window, const Key* keys
) noexcept nogil:
    """Take the empty window through the block: to and fro, with a step aside at each end."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t origin = 0, result = block.first_result, unwatched = 0, _step
    cdef Move moves[3]
    cdef Move move
    cdef int axis
    list_moves(&work, block, moves)
    exchange(tally, &window, 0, NULL, <const int32_t*>work.weights, work.run)
    while True:
        move = moves[0]
        choose(tally, &work, block, &window, result, keys)
        for _step in range(move.steps):
            exchange(tally, &window, origin + move.lead, move.leaving, move.entering, move.edge)
            origin, result = origin + move.cell_step, result + move.result_step
            choose(tally, &work, block, &window, result, keys)
        axis = 1 if moves[1].steps_left else 2
        move, moves[axis].steps_left = moves[axis], moves[axis].steps_left - 1
        if not move.steps_left or stops_before(work.watch, moves[0].steps * work.run, &unwatched):
            return
        exchange(tally, &window, origin + move.lead, move.leaving, move.entering, move.edge)
        origin, result = origin + move.cell_step, result + move.result_step
        turn_back(&moves[0])
        if axis == 2:
            turn_back(&moves[1])


cdef void wind_for_quantiles(
    const Sampling* work, const KeyBlock* block, bint has_nans, const Key* keys
) noexcept nogil:
    cdef const OrdinalsConstants* asked = &work.kernel.constants.ordinals
    cdef Py_ssize_t cells = block.cells, words = cells // 64 + 1, i
    cdef uint32_t* ordinals = <uint32_t*>block.room
    cdef Contents window
    for i in range(cells):
        ordinals[cell_of(block.items[i])] = i
    window.numbers, window.has_nans, window.first_nan, window.nans = ordinals, has_nans, cells, 0
    for i in range(cells if has_nans else 0):
        window.first_nan -= keys[i] == <Key>block.greatest
    window.bits, window.word, window.below = <uint64_t*>block.counts, 0, 0
    window.sections = <uint32_t*>(window.bits + words)
    memset(window.bits, 0, (words + words // SECTION_WORDS + 1) * sizeof(uint64_t))
    if words > WORDS_PER_EDGE_CELL * (1 + asked.axes[asked.travel[0]].edge):
        wind(ORDINALS_IN_SECTIONS, work, block, window, keys)
    else:
        wind(ORDINALS, work, block, window, keys)


cdef void wind_for_majorities(
    const Sampling* work, const KeyBlock* block, Py_ssize_t code_count, bint has_nans,
    const Key* keys
) noexcept nogil:
    cdef Py_ssize_t nodes = code_count
    cdef uint32_t* counts = block.counts
    cdef Contents window
    window.numbers, window.nans, window.below, window.root = <uint32_t*>block.room, 0, 0, -1
    window.has_nans, window.first_nan = has_nans, code_count - 1
    while nodes > 1 or window.root < 0:
        nodes, window.root = (nodes + FAN_OUT - 1) // FAN_OUT, window.root + 1
        window.levels[window.root], counts = counts, counts + nodes * FAN_OUT
    memset(block.counts, 0, (counts - block.counts) * sizeof(uint32_t))
    wind(CODES, work, block, window, keys)


cdef void rank_block(
    const Sampling* work, KeyBlock block, const char* first, uint16_t* columns, Key* keys
) noexcept nogil:
    """Sweep the block if its keys are few enough, and else wind through it."""
    cdef Key keys_of_codes[<int>BINS]
    cdef uint8_t* codes = <uint8_t*>block.counts
    cdef Py_ssize_t cells = block.cells, code_count = 0, i
    cdef bint has_nans, may_sweep
    cdef Key least
    copy_keys(&block, first, keys)
    has_nans = work.choice.has_nans and block.greatest == ~lowest(keys)
    may_sweep, least = work.kernel.constants.ordinals.may_sweep and not has_nans, <Key>block.least
    if may_sweep and range_of(&block) < BINS:
        for i in range(cells):
            codes[i] = <uint8_t>(max(keys[i], least) - least)
        for i in range(BINS):
            keys_of_codes[i] = least + i if i else lowest(keys)
        sweep_block(work, &block, codes, range_of(&block) + 1, keys_of_codes, columns)
        return
    sort_keys(&block, keys)
    if work.choice.is_majority or (may_sweep and has_few_keys(&block, keys)):
        code_count = number_codes(&block, keys, <uint32_t*>block.room)
    if may_sweep and 0 < code_count <= BINS:
        for i in range(cells):
            codes[i] = (<uint32_t*>block.room)[i]
        for i in range(code_count):
            keys_of_codes[i] = key_of_code(&block, keys, i)
        sweep_block(work, &block, codes, code_count, keys_of_codes, columns)
    elif work.choice.is_majority:
        wind_for_majorities(work, &block, code_count, has_nans, keys)
    else:
        wind_for_quantiles(work, &block, has_nans, keys)


cdef inline bint has_few_keys(const KeyBlock* block, const Key* keys) noexcept nogil:
    """Whether the codes of a sorted block would fit a byte."""
    cdef Py_ssize_t codes = 2, i
    for i in range(1, block.cells):
        codes += keys[cell_of(block.items[i])] != keys[cell_of(block.items[i - 1])]
        if codes > BINS:
            return False
    return True


cdef inline char* taken(char** spare, Py_ssize_t size) noexcept nogil:
    """The next part of the spare memory. Each begins a cache line."""
    cdef char* part = spare[0]
    spare[0] += (size + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    return part


cdef void ordinals(const Sampling* work, Key* keys) noexcept nogil:
    """The spare memory is as ORDINAL_BYTES says."""
    cdef const BlockAxis* axes = &work.kernel.constants.ordinals.axes[0]
    cdef Py_ssize_t blocks[3]
    cdef Py_ssize_t result_steps[3]
    cdef Py_ssize_t count = work.channels, results = work.channels, number, rest, own, phase, output
    cdef char* spare = work.spare
    cdef const char* first
    cdef const BlockAxis* axis
    cdef BlockSpan* span
    cdef KeyBlock block
    cdef int n
    block.cells = 1
    for n in range(2, -1, -1):
        axis, span = axes + n, block.spans + n
        span.tap_step, span.pitch = work.offsets[n], block.cells
        span.result_step, result_steps[n] = results * axis.windows_apart, results
        blocks[n] = (axis.outputs - 1) // (axis.windows_apart * axis.per_block) + 1
        blocks[n] *= axis.windows_apart
        block.cells *= (axis.per_block - 1) * axis.taps_apart + axis.size
        count, results = count * blocks[n], results * axis.outputs
    keys = <Key*>taken(&spare, block.cells * sizeof(Key))
    block.items = <uint64_t*>taken(&spare, block.cells * sizeof(uint64_t))
    block.room = <uint64_t*>taken(&spare, block.cells * sizeof(uint64_t))
    block.counts = <uint32_t*>taken(&spare, block.cells * 5 + LEAST_ORDINAL_BYTES - 4 * CACHE_LINE)

    for number in range(count):
        rest, block.first_result = number // work.channels, number % work.channels
        first = work.sources[0].data + block.first_result * sizeof(Key)
        for n in range(2, -1, -1):
            axis, span, own, rest = axes + n, block.spans + n, rest % blocks[n], rest // blocks[n]
            phase = own % axis.windows_apart
            output = phase + (own - phase) * axis.per_block
            span.outputs = (axis.outputs - output + axis.windows_apart - 1) // axis.windows_apart
            span.outputs = min(span.outputs, axis.per_block)
            span.cells = (span.outputs - 1) * axis.taps_apart + axis.size
            first += output * work.offsets[3 + n]
            block.first_result += output * result_steps[n]
        if is_stopped(work.watch):
            return
        if block.spans[0].outputs and block.spans[1].outputs and block.spans[2].outputs:
            rank_block(work, block, first, <uint16_t*>spare, keys)


KERNELS["ordinals"] = {
    "ordinals int8": <size_t>ordinals[int8_t],
    "ordinals int16": <size_t>ordinals[int16_t],
    "ordinals int32": <size_t>ordinals[int32_t],
    "ordinals int64": <size_t>ordinals[int64_t],
}
