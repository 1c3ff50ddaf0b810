// The helpers that the generated kernels of fused chains call.

// The chain's numbers follow the sizes in `p.words`, and take one word or, if long, two.
#define WORD(n) ((ULong)(uint)p.words[SIZE_WORDS + (n)])
#define NUMBER(n, is_long) (WORD(n) | WORD((n) + (is_long)) << 32)

// Hides from the compiler that a bool is 0 or 1. Otherwise NVIDIA's would try to keep a whole tile
// of them in its seven predicate registers.
#define IN_REGISTER(truth) ((truth) ? (int)p.one : 0)
#define TRUTH_AMONG(words, lane) min(byte_among(words, lane), (int)p.one)

// One byte of a pack. The compiler would take two instructions for it.
INLINE int byte_among(const uint *words, const int lane) {
#if PTX
    uint byte;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(byte) : "r"(words[lane / 4]), "r"(0x4440 + lane % 4));
    return byte;
#else
    return (uchar)unpack(words, lane, 1);
#endif
}

INLINE Index clamped(Index cell, Index last) { return min(max(cell, (Index)0), last); }

// The cell that each kind of border copies to `cell`. For a cell that no window needs, the result
// is any cell of the line.
INLINE Index original_replicate(Index cell, Index length) { return clamped(cell, length - 1); }

INLINE Index original_mirror(Index cell, Index length) {
    return clamped(cell < 0 ? -cell : min(cell, 2 * length - 2 - cell), length - 1);
}

INLINE Index original_reflect(Index cell, Index length) {
    return clamped(cell < 0 ? ~cell : min(cell, 2 * length - 1 - cell), length - 1);
}

INLINE Index original_wrap(Index cell, Index length) {
    return clamped(cell < 0 ? cell + length : cell < length ? cell : cell - length, length - 1);
}

// Loads a pack that begins at cell `first` of a line, and may lie partly outside it.
INLINE void load_some(uint *words, GLOBAL const void *from, const int bytes, const int size,
                      Index first, Index length) {
    if (first >= 0 && first + bytes / size <= length) {
        load_pack(words, from, bytes);
        return;
    }
    UNROLLED(lane, 16) if (lane < bytes / size) {
        uint cell[2];
        const Index moved = clamped(first + lane, length - 1) - first;
        load_pack(cell, (GLOBAL const uchar *)from + moved * size, size);
        pack(words, lane, size, unpack(cell, 0, size));
    }
}

// Stores a pack, or only as many of its cells as there is `room` for.
INLINE void store_some(GLOBAL void *to, const uint *words, const int bytes, const int size,
                       Index room) {
    if (room >= bytes / size) {
        store_pack(to, words, bytes);
        return;
    }
    UNROLLED(lane, 16) if (lane < bytes / size && lane < room) {
        uint cell[2];
        pack(cell, 0, size, unpack(words, lane, size));
        store_pack((GLOBAL uchar *)to + lane * size, cell, size);
    }
}

// The mean of integers, rounded half to even.
#define ROUNDED_MEAN(tag, Unsigned)                                                \
    INLINE VALUE(tag) rounded_mean_##tag(VALUE(tag) total, Unsigned count) {       \
        const Unsigned size = total < 0 ? -total : total;                          \
        const Unsigned whole = size / count, rest = size - whole * count;          \
        const VALUE(tag) rounded = whole + (rest + (whole & 1) > count - rest);    \
        return total < 0 ? -rounded : rounded;                                     \
    }
ROUNDED_MEAN(i32, uint)
ROUNDED_MEAN(i64, ULong)
