// Magnitude and phase as floats. OpenCL allows hypot 4 ulp and atan2 6, so neither is used.

#define LITERAL_f32(digits) digits##f
#define LITERAL_f64(digits) digits
#define DEGREES_IN_RADIAN(tag) JOIN(LITERAL_, tag)(57.295779513082321)

// A minimax fit of atan on [0, 1].
INLINE float first_octant_f32(float ratio) {
    const float square = ratio * ratio;
    float sum = -0.00435539798f;
    sum = fma(sum, square, 0.0230401089f);
    sum = fma(sum, square, -0.057773553f);
    sum = fma(sum, square, 0.0979423206f);
    sum = fma(sum, square, -0.139765812f);
    sum = fma(sum, square, 0.199627038f);
    sum = fma(sum, square, -0.33331659f);
    return fma(sum * square, ratio, ratio);
}

// hypot of two absolute values. Powers of two scale exactly, and keep the larger square normal.
#define LENGTH(tag, Real, LARGE, SHRINK, GROW, IS_ROOT_ROUNDED)                          \
    INLINE Real length_##tag(Real x, Real y) {                                           \
        const Real larger = x > y ? x : y;                                               \
        const bool large = larger > LARGE, small = larger < 1 / LARGE;                   \
        const Real scale = large ? SHRINK : small ? GROW : 1;                            \
        const Real u = x * scale, v = y * scale, sum = fma(u, u, v * v);                 \
        Real root = sqrt(sum);                                                           \
        if (!IS_ROOT_ROUNDED && root > 0) root += fma(-root, root, sum) / (root + root); \
        if (x == INFINITY || y == INFINITY) return INFINITY;                             \
        return root * (large ? GROW : small ? SHRINK : 1);                               \
    }

// An angle is `quarters` right angles plus `rest`, so that it is rounded only once.
#define ANGLE(tag, Real, first_octant, QUARTER_TURN, QUARTER_TURN_REST)                       \
    INLINE Real angle_##tag(Real gx, Real gy, const bool is_signed, const bool degrees) {     \
        const Real x = fabs(gx), y = fabs(gy);                                                \
        const bool steep = y > x;                                                             \
        const Real ratio = x == y ? (Real)(x != 0) : (steep ? x : y) / (steep ? y : x);       \
        Real quarters = steep, rest = steep ? -first_octant(ratio) : first_octant(ratio);     \
        if (is_signed ? gx < 0 : (gx < 0) != (gy < 0)) quarters = 2 - quarters, rest = -rest; \
        if (is_signed && gy < 0) quarters = 4 - quarters, rest = -rest;                       \
        if (degrees) return fma(rest, DEGREES_IN_RADIAN(tag), 90 * quarters);                 \
        return fma(quarters, QUARTER_TURN, fma(quarters, QUARTER_TURN_REST, rest));           \
    }                                                                                         \
    INLINE Real last_angle_##tag(const bool is_signed, const bool degrees) {                  \
        return (is_signed ? 4 : 2) * (degrees ? 90 : QUARTER_TURN);                           \
    }                                                                                         \
    INLINE Real wrapped_##tag(Real angle, Real last) { return angle >= last ? 0 : angle; }

LENGTH(f32, float, 0x1p50f, 0x1p-90f, 0x1p90f, ROUNDED_SQRT)
ANGLE(f32, float, first_octant_f32, 0x1.921fb6p0f, -0x1.777a5cp-25f)
#if DOUBLES
LENGTH(f64, double, 0x1p500, 0x1p-600, 0x1p600, true)
ANGLE(f64, double, atan, 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54)
#endif

// The phase, computed in the dtype `tag` and rounded to `result`. An angle that rounds up to the
// end of its range becomes 0.
#define PHASE(tag, result, gx, gy, is_signed, degrees)                                  \
    JOIN(wrapped_, tag)(ROUNDED(result, JOIN(angle_, tag)(gx, gy, is_signed, degrees)), \
                        ROUNDED(result, JOIN(last_angle_, tag)(is_signed, degrees)))
