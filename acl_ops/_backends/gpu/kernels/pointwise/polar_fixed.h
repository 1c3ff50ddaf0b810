// Magnitude and phase of int16 gradients as Compute Library's integer codes.

// The nearest integer to a value below 2^22. GPUs add several times faster than they convert.
INLINE uint nearest(float value) { return as_uint(value + 0x1.8p23f) - as_uint(0x1.8p23f); }

INLINE uint magnitude_code(int gx, int gy, const bool is_l1) {
    const float x = fabs((float)gx), y = fabs((float)gy);
    // The estimate is the rounded root or one less, and integers tell which.
    const uint square = (uint)(gx * gx) + (uint)(gy * gy);
    const uint estimate = nearest(rough_sqrt(fma(x, x, y * y)) - 0.125f);
    const uint root = estimate + (square > estimate * estimate + estimate);
    return min(is_l1 ? nearest(x + y) : root, 32767u);
}

#define HALF_TURN (is_signed ? 128.0f : 180.0f)
#define STEPS(radians) (radians * (HALF_TURN / 3.14159265f))

INLINE uint phase_code(int gx, int gy, const bool is_signed) {
    const float x = fabs((float)gx), y = fabs((float)gy);
    // A minimax fit of atan on [0, 1], within 0.001 of a step.
    const float ratio = fmin(x, y) * rough_reciprocal(fmax(x, y) + 0x1p-30f);
    const float square = ratio * ratio;
    float sum = STEPS(0.02084508f);
    sum = fma(sum, square, STEPS(-0.08515629f));
    sum = fma(sum, square, STEPS(0.1801593f));
    sum = fma(sum, square, STEPS(-0.3303048f));
    sum = fma(sum, square, STEPS(0.9998663f));
    float angle = sum * ratio;
    if (y > x) angle = HALF_TURN / 2 - angle;
    if (gx < 0) angle = HALF_TURN - angle;
    if (gy < 0) angle = (is_signed ? 2 : 1) * HALF_TURN - angle;
    // Rounding down, the bias outweighs the fit's error, so axes and diagonals are exact.
    return nearest(is_signed ? angle : angle - (0.5f - 0.003f));
}
