// Magnitude and phase as floats, or with BACKWARD their gradients. OpenCL allows hypot 4 ulp and
// atan2 6, so neither is used.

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

#define DEGREES_IN_RADIAN REAL(57.295779513082321)

// hypot of two absolute values.
INLINE Real length_of(Real x, Real y) {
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
    const Real angle = fma(rest, DEGREES_IN_RADIAN, 90 * quarters);
#else
    const Real end = (SIGNED ? 4 : 2) * QUARTER_TURN;
    const Real angle = fma(quarters, QUARTER_TURN, fma(quarters, QUARTER_TURN_REST, rest));
#endif
    const BITS(Y0) rounded = ENCODE(Y0, angle);
    return DECODE(Y0, rounded) >= DECODE(Y0, ENCODE(Y0, end)) ? 0 : rounded;
}

#if !BACKWARD
INLINE Outputs apply(const Inputs in) {
    const Real gx = (Real)DECODE(X0, in.x0), gy = (Real)DECODE(X1, in.x1);
    Outputs out;
    out.y0 = NORM ? ENCODE(Y0, NORM == 1 ? fabs(gx) + fabs(gy) : length_of(fabs(gx), fabs(gy)))
                  : phase(gx, gy);
#if OUTPUTS == 2
    out.y1 = phase(gx, gy);
#endif
    return out;
}
#else
INLINE Real sign_of(Real x) { return (Real)((x > 0) - (x < 0)); }

// From the gradients of the results, gx and gy, to the gradients of gx and gy.
INLINE Outputs apply(const Inputs in) {
    const Real of_magnitude = DECODE(X0, in.x0);
#if INPUTS == 4
    const Real of_phase = DECODE(X1, in.x1), x = DECODE(X2, in.x2), y = DECODE(X3, in.x3);
#else
    const Real of_phase = of_magnitude, x = DECODE(X1, in.x1), y = DECODE(X2, in.x2);
#endif
    const Real length = length_of(fabs(x), fabs(y)), cosine = x / length, sine = y / length;
    Real of_x = 0, of_y = 0;
    if (NORM) {
        of_x = of_magnitude * (NORM == 1 ? sign_of(x) : cosine);
        of_y = of_magnitude * (NORM == 1 ? sign_of(y) : sine);
    }
    if (!NORM || INPUTS == 4) {
        const Real turning = of_phase * (DEGREES ? DEGREES_IN_RADIAN : 1) / length;
        of_x -= turning * sine, of_y += turning * cosine;
    }
    const Outputs out = {ENCODE(Y0, length == 0 ? 0 : of_x), ENCODE(Y0, length == 0 ? 0 : of_y)};
    return out;
}
#endif
