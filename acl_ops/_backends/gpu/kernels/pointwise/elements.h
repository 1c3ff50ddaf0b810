// One element of each array, which is what a pointwise operator's `apply` takes and returns.
// Input n has the dtype Xn and is `xn`; output n has Yn and is `yn`.

#define INPUT_BITS(n) BITS(X##n) x##n;
#define OUTPUT_BITS(n) BITS(Y##n) y##n;
typedef struct { EACH_INPUT(INPUT_BITS) } Inputs;
typedef struct { EACH_OUTPUT(OUTPUT_BITS) } Outputs;
