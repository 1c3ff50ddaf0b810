// Magnitude and phase as floats. OpenCL allows hypot 4 ulp and atan2 6, so neither is used.

typedef VALUE(Y0) Real;

#if DOUBLES
#define REAL(literal) literal
#define LARGE 0x1p500
#define SHRINK 0x1p-600
#define GROW 0x1p600
#define QUARTER_TURN 0x1.921fb54442d18p0
#define QUARTER_TURN_REST 0x1.1a62633145c07p-54

INLINE Real first_octant(Real ratio) { return atan(ratio); }
#else
#define REAL(literal) literal##f
#define LARGE 0x1p50f
#define SHRINK 0x1p-90f
#define GROW 0x1p90f
#define QUARTER_TURN 0x1.921fb6p0f
#define QUARTER_TURN_REST -0x1.777a5cp-25f

// A minimax fit of atan on [0, 1].
INLINE Real first_octant(Real ratio) {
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
#endif

INLINE Real magnitude(Real x, Real y) {
#if NORM == 1
    return x + y;
#else
    // Powers of two scale exactly, and keep the larger square a normal number.
    const Real larger = x > y ? x : y;
    const bool large = larger > LARGE, small = larger < 1 / LARGE;
    const Real scale = large ? SHRINK : small ? GROW : 1;
    const Real u = x * scale, v = y * scale, sum = fma(u, u, v * v);
    Real root = sqrt(sum);
#if !DOUBLES && !ROUNDED_SQRT
    if (root > 0) root += fma(-root, root, sum) / (root + root);
#endif
    return x == INFINITY || y == INFINITY ? INFINITY : root * (large ? GROW : small ? SHRINK : 1);
#endif
}

INLINE BITS(Y0) phase(Real gx, Real gy) {
    const Real x = fabs(gx), y = fabs(gy);
    const bool steep = y > x;
    const Real ratio = x == y ? (Real)(x != 0) : (steep ? x : y) / (steep ? y : x);

    // The angle is `quarters` right angles plus `rest`, so that it is rounded only once.
    Real quarters = steep, rest = steep ? -first_octant(ratio) : first_octant(ratio);
    if (SIGNED ? gx < 0 : (gx < 0) != (gy < 0)) quarters = 2 - quarters, rest = -rest;
    if (SIGNED && gy < 0) quarters = 4 - quarters, rest = -rest;
#if DEGREES
    const Real end = SIGNED ? 360 : 180;
    const Real angle = fma(rest, REAL(57.295779513082321), 90 * quarters);
#else
    const Real end = (SIGNED ? 4 : 2) * QUARTER_TURN;
    const Real angle = fma(quarters, QUARTER_TURN, fma(quarters, QUARTER_TURN_REST, rest));
#endif
    const BITS(Y0) rounded = ENCODE(Y0, angle);
    return DECODE(Y0, rounded) >= DECODE(Y0, ENCODE(Y0, end)) ? 0 : rounded;
}

INLINE Outputs apply(const Inputs in) {
    const Real gx = (Real)DECODE(X0, in.x0), gy = (Real)DECODE(X1, in.x1);
    Outputs out;
    out.y0 = NORM ? ENCODE(Y0, magnitude(fabs(gx), fabs(gy))) : phase(gx, gy);
#if OUTPUTS == 2
    out.y1 = phase(gx, gy);
#endif
    return out;
}
