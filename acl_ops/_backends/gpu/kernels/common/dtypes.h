// Each dtype lies in memory as BITS(tag) and is computed on as VALUE(tag).

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

#define BITS(tag) JOIN(Bits_, tag)
#define VALUE(tag) JOIN(Value_, tag)
#define SIZE(tag) ((int)sizeof(BITS(tag)))
#define DECODE(tag, bits) JOIN(decode_, tag)((BITS(tag))(bits))
#define ENCODE(tag, value) JOIN(encode_, tag)((VALUE(tag))(value))
// A value as its dtype holds it.
#define ROUNDED(tag, value) DECODE(tag, ENCODE(tag, value))

#define DTYPE(tag, Bits, Value, decoded, encoded)             \
    typedef Bits Bits_##tag;                                  \
    typedef Value Value_##tag;                                \
    INLINE Value decode_##tag(Bits bits) { return decoded; }  \
    INLINE Bits encode_##tag(Value value) { return encoded; }

INLINE ushort float_to_bfloat(float value) {
    const uint bits = as_uint(value);
    return value != value ? 0x7fc0 : (ushort)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

DTYPE(b8, uchar, int, bits != 0, (uchar)value)
DTYPE(u8, uchar, int, bits, (uchar)value)
DTYPE(i8, uchar, int, (signed char)bits, (uchar)value)
DTYPE(u16, ushort, int, bits, (ushort)value)
DTYPE(i16, ushort, int, (short)bits, (ushort)value)
DTYPE(u32, uint, uint, bits, value)
DTYPE(i32, uint, int, (int)bits, (uint)value)
DTYPE(u64, ULong, ULong, bits, value)
DTYPE(i64, ULong, Long, (Long)bits, (ULong)value)
DTYPE(f16, ushort, float, half_to_float(bits), float_to_half(value))
DTYPE(bf16, ushort, float, as_float((uint)bits << 16), float_to_bfloat(value))
DTYPE(f32, uint, float, as_float(bits), as_uint(value))
#if DOUBLES
DTYPE(f64, ULong, double, as_double(bits), as_ulong(value))
#endif
