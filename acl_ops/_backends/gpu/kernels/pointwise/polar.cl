// Magnitude and phase as floats, or with BACKWARD their gradients.

typedef VALUE(Y0) Real;

#if DOUBLES
#define REAL f64
#else
#define REAL f32
#endif

INLINE Real length_of(Real x, Real y) { return JOIN(length_, REAL)(x, y); }

INLINE BITS(Y0) phase(Real gx, Real gy) {
    return ENCODE(Y0, PHASE(REAL, Y0, gx, gy, SIGNED, DEGREES));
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

// The inputs are the gradients of the results, then gx and gy. The outputs are the gradients of gx
// and gy.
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
        const Real turning = of_phase * (DEGREES ? DEGREES_IN_RADIAN(REAL) : 1) / length;
        of_x -= turning * sine, of_y += turning * cosine;
    }
    const Outputs out = {ENCODE(Y0, length == 0 ? 0 : of_x), ENCODE(Y0, length == 0 ? 0 : of_y)};
    return out;
}
#endif
