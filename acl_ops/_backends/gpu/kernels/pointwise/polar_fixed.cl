// The codes of polar_fixed.h, for one element.

INLINE Outputs apply(const Inputs in) {
    const int gx = DECODE(X0, in.x0), gy = DECODE(X1, in.x1);
    Outputs out;
    out.y0 = (BITS(Y0))(NORM ? magnitude_code(gx, gy, NORM == 1) : phase_code(gx, gy, SIGNED));
#if OUTPUTS == 2
    out.y1 = (BITS(Y1))phase_code(gx, gy, SIGNED);
#endif
    return out;
}
