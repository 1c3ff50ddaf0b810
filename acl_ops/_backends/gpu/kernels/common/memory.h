// Indices, and elements moved many at a time as 32-bit words.

// A loop with a constant count, unrolled so that arrays indexed by `i` stay in registers.
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
// A loop for code that seldom runs, and must not take the registers of the rest.
#define ROLLED(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); ++i)

#define WORDS(bytes) (((bytes) + 3) / 4)
#define ELEMENT(tag, array, offset) (((GLOBAL const BITS(tag) *)(array))[offset])
#define TARGET(tag, array, offset) (((GLOBAL BITS(tag) *)(array))[offset])

// Divides `n`, which is not negative, with a multiplication.
INLINE Index divide(Index n, Divisor by) {
    return (Index)((mul_hi((UIndex)n, (UIndex)by.multiplier) + (UIndex)n) >> by.shift);
}

// Divides `*n` in place and returns the remainder.
INLINE Index split_off(Index *n, Divisor by) {
    const Index whole = *n;
    *n = divide(whole, by);
    return whole - *n * by.value;
}

// The remainder of any `n`, which is never negative.
INLINE Index modulo(Index n, Divisor by) {
    Index size = n < 0 ? ~n : n;
    const Index rest = split_off(&size, by);
    return n < 0 ? by.value - 1 - rest : rest;
}

// Loads and stores move 1, 2, 4, 8 or 16 bytes, at an address that is a multiple of that.
INLINE void load_pack(uint *words, GLOBAL const void *from, const int bytes) {
    if (bytes == 16) {
        const uint4 pack = *(GLOBAL const uint4 *)from;
        words[0] = pack.x, words[1] = pack.y, words[2] = pack.z, words[3] = pack.w;
    } else if (bytes == 8) {
        const uint2 pack = *(GLOBAL const uint2 *)from;
        words[0] = pack.x, words[1] = pack.y;
    } else if (bytes == 4) {
        words[0] = *(GLOBAL const uint *)from;
    } else if (bytes == 2) {
        words[0] = *(GLOBAL const ushort *)from;
    } else {
        words[0] = *(GLOBAL const uchar *)from;
    }
}

INLINE void store_pack(GLOBAL void *to, const uint *words, const int bytes) {
    if (bytes == 16) {
        uint4 pack;
        pack.x = words[0], pack.y = words[1], pack.z = words[2], pack.w = words[3];
        *(GLOBAL uint4 *)to = pack;
    } else if (bytes == 8) {
        uint2 pack;
        pack.x = words[0], pack.y = words[1];
        *(GLOBAL uint2 *)to = pack;
    } else if (bytes == 4) {
        *(GLOBAL uint *)to = words[0];
    } else if (bytes == 2) {
        *(GLOBAL ushort *)to = (ushort)words[0];
    } else {
        *(GLOBAL uchar *)to = (uchar)words[0];
    }
}

// Returns element `i` of a pack in the low bits. The caller drops the rest.
INLINE ULong unpack(const uint *words, const int i, const int size) {
    if (size == 8) return (ULong)words[2 * i + 1] << 32 | words[2 * i];
    return words[i * size / 4] >> (i * size % 4 * 8);
}

// Puts element `i` into a pack. The elements must go in by rising `i`.
INLINE void pack(uint *words, const int i, const int size, ULong bits) {
    if (size == 8) {
        words[2 * i] = (uint)bits, words[2 * i + 1] = (uint)(bits >> 32);
    } else if (i * size % 4 == 0) {
        words[i * size / 4] = (uint)bits;
    } else {
        words[i * size / 4] |= (uint)bits << (i * size % 4 * 8);
    }
}
