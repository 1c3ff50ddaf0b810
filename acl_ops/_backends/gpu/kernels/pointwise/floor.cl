// floor. Without FLOAT it is a copy, which turns a bool's byte into 0 or 1.

INLINE Outputs apply(const Inputs in) {
#if FLOAT
    const Outputs out = {ENCODE(Y0, floor(DECODE(X0, in.x0)))};
#else
    const Outputs out = {ENCODE(Y0, DECODE(X0, in.x0))};
#endif
    return out;
}
