"""Copies the keys of a *block* of overlapping windows, and sorts them once for all those windows.

A cell's *ordinal* is its place in that order. Its *code* is a number that only equal keys share,
and that rises with the key.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.vectors cimport Signed as Key, lowest


cdef extern from "simd/sorting.h" namespace "simd" nogil:
    int bit_length(uint64_t number)
    void sort_by_keys[T](uint64_t* first, uint64_t* last, const T* keys)


cdef enum:
    # The counts of a longer digit would outgrow L1, with the lines that its buckets are filling.
    LONGEST_DIGIT = 11
    # Fewer cells than this take digits of 8 bits, as each pass also walks all its buckets.
    LEAST_CELLS_FOR_LONG_DIGITS = 3000
    # An item has so many of its key's leading bits, above the number of its cell.
    ITEM_BITS = 32


cdef struct BlockSpan:
    # The block's windows along one axis, and the cells from the first of those to their end.
    Py_ssize_t outputs
    Py_ssize_t cells
    # From one cell to the next: bytes in the tile, and elements in the block's copy.
    Py_ssize_t tap_step
    Py_ssize_t pitch
    # From one window's result to the next, in elements.
    Py_ssize_t result_step


cdef struct KeyBlock:
    BlockSpan spans[3]
    # The row-major number of its first result in the tile.
    Py_ssize_t first_result
    # The copy has the cells of a whole block. In a shorter one, those past its end are missing.
    Py_ssize_t cells
    # The ends of the keys' range. The lowest of all keys, which missing cells have, counts as one
    # less than the least of the others, so that it does not widen the range.
    int64_t least
    int64_t greatest
    # The items in order. There is as much room for sorting them, which then serves other ends.
    uint64_t* items
    uint64_t* room
    # Five bytes a cell, and more: for a radix sort's counts, and then for a window's contents.
    uint32_t* counts


cdef inline void copy_line(
    const char* source, Py_ssize_t step, Py_ssize_t count, Key* target
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = (<const Key*>(source + i * step))[0]


cdef void copy_keys(KeyBlock* block, const char* first, Key* keys) noexcept nogil:
    cdef const BlockSpan* spans = block.spans
    cdef Key missing = lowest(keys), least = ~missing, greatest = missing
    cdef Py_ssize_t cells = block.cells, plane, row, i
    cdef const char* source
    cdef Key* target
    if spans[0].cells * spans[1].cells * spans[2].cells < cells:
        for i in range(cells):
            keys[i] = missing
    for plane in range(spans[0].cells):
        for row in range(spans[1].cells):
            source = first + plane * spans[0].tap_step + row * spans[1].tap_step
            target = keys + plane * spans[0].pitch + row * spans[1].pitch
            if spans[2].tap_step == sizeof(Key):
                copy_line(source, sizeof(Key), spans[2].cells, target)
            else:
                copy_line(source, spans[2].tap_step, spans[2].cells, target)
    # Taking 1 off turns the lowest key into the greatest.
    for i in range(cells):
        least, greatest = min(least, <Key>(keys[i] - 1)), max(greatest, keys[i])
    block.least, block.greatest = min(least, greatest), greatest


cdef inline uint64_t distance_from(Key least, Key key) noexcept nogil:
    return <uint64_t>max(key, least) - <uint64_t>least


cdef inline uint64_t range_of(const KeyBlock* block) noexcept nogil:
    return <uint64_t>block.greatest - <uint64_t>block.least


cdef inline uint32_t cell_of(uint64_t item) noexcept nogil:
    return <uint32_t>item


cdef inline void sort_by_digits(KeyBlock* block, int passes, int bits) noexcept nogil:
    """A radix sort of the items, from the last digit of their keys to the first."""
    cdef Py_ssize_t cells = block.cells, buckets = 1 << bits, i
    cdef uint64_t* items = block.items
    cdef uint64_t* room = block.room
    cdef uint32_t* counts = block.counts
    cdef uint32_t total, place
    cdef int digit, shift
    memset(counts, 0, passes * buckets * sizeof(uint32_t))
    for i in range(cells):
        place = items[i] >> ITEM_BITS
        for digit in range(passes):
            counts[digit * buckets + (place & buckets - 1)] += 1
            place >>= bits
    for digit in range(passes):
        total, shift = 0, ITEM_BITS + digit * bits
        for i in range(buckets):
            counts[i], total = total, total + counts[i]
        for i in range(cells):
            place = items[i] >> shift & buckets - 1
            room[counts[place]] = items[i]
            counts[place] += 1
        items, room, counts = room, items, counts + buckets
    block.items, block.room = items, room


cdef void sort_items(KeyBlock* block, int bits) noexcept nogil:
    """Sort items whose keys have so many bits, which are at most three digits."""
    cdef int longest = LONGEST_DIGIT if block.cells >= LEAST_CELLS_FOR_LONG_DIGITS else 8
    cdef int passes = max((bits + longest - 1) // longest, 1)
    bits = (bits + passes - 1) // passes
    if passes == 1:
        sort_by_digits(block, 1, bits)
    elif passes == 2:
        sort_by_digits(block, 2, bits)
    else:
        sort_by_digits(block, 3, bits)


cdef void sort_keys(KeyBlock* block, const Key* keys) noexcept nogil:
    """Fill the block's items in order.

    Three digits tell nearly all cells apart, so the few that they leave equal are compared.
    """
    cdef int longest = 3 * 8 if block.cells < LEAST_CELLS_FOR_LONG_DIGITS else ITEM_BITS
    cdef int bits = bit_length(range_of(block)), dropped = max(bits - longest, 0)
    cdef Py_ssize_t cells = block.cells, first = 0, stop, i
    cdef uint64_t* items = block.items
    cdef Key least = <Key>block.least
    for i in range(cells):
        items[i] = distance_from(least, keys[i]) >> dropped << ITEM_BITS | i
    sort_items(block, bits - dropped)
    items = block.items
    while dropped and first < cells - 1:
        stop = first + 1
        while stop < cells and (items[stop] ^ items[first]) >> ITEM_BITS == 0:
            stop += 1
        if stop > first + 1:
            sort_by_keys(items + first, items + stop, keys)
        first = stop


cdef Py_ssize_t number_codes(
    const KeyBlock* block, const Key* keys, uint32_t* codes
) noexcept nogil:
    """Give sorted cells codes without gaps, and return how many there are.

    Code 0 is kept for the lowest key. Item `n - 1` becomes a cell of each other code `n`.
    """
    cdef uint64_t* items = block.items
    cdef Key previous = lowest(<Key*>NULL), key
    cdef uint32_t code = 0, cell
    cdef Py_ssize_t i
    for i in range(block.cells):
        cell = cell_of(items[i])
        key = keys[cell]
        code += key != previous
        codes[cell], previous = code, key
        if code:
            items[code - 1] = cell
    return code + 1


cdef inline Key key_of_code(const KeyBlock* block, const Key* keys, uint32_t code) noexcept nogil:
    """After `number_codes`."""
    return keys[cell_of(block.items[code - 1])] if code else lowest(<Key*>NULL)
