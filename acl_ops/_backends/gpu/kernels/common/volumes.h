// Positions in an array that is seen as (outer, three axes with windows, inner). The inputs are x,
// any others, and x's mask. The outputs are the values, up to three more results, any scratch, and
// the values' mask. Where a call lacks one of those, its macro names another array, which is then
// never touched.

#define ITEM (GROUP_ID * GROUP + LOCAL_ID)
#define SOURCE {INPUT(0), LAST_INPUT}
#define TARGETS {OUTPUT(0), SECOND_OUTPUT, LAST_OUTPUT}
// The windows along each axis, wherever `args` is in scope.
#define PLANE_AXIS (args->axes[0].window)
#define ROW_AXIS (args->axes[1].window)
#define COLUMN_AXIS (args->axes[2].window)

typedef struct { GLOBAL const uchar *values, *mask; } Source;
typedef struct { GLOBAL uchar *values, *second, *mask; } Targets;

// The arguments, with constants in the fields that are compiled in.
INLINE KernelArgs with_known_fields(KernelArgs args) {
    KNOWN_FIELDS
    return args;
}

// The position of an item. Neighbouring items are neighbours in memory, whatever the order of the
// axes.
INLINE Dims5 locate(Index item, const KernelArgs *args) {
    Dims5 at;
    at.inner = 0;
    if (args->channels) at.inner = split_off(&item, args->inner);
    const Index fast = split_off(&item, args->lengths[0]);
    const Index middle = split_off(&item, args->lengths[1]);
    const Index slow = split_off(&item, args->lengths[2]);
    if (!args->channels) at.inner = split_off(&item, args->inner);
    at.outer = item;
    UNROLLED(k, 3) {
        at.cells[k] = args->axes[k].memory_rank == 0   ? fast
                      : args->axes[k].memory_rank == 1 ? middle
                                                       : slow;
    }
    return at;
}

// A thread's results: up to RUN neighbours along the middle axis, from `at` on. A line's last run
// moves back so as to be whole, and leaves its first `shared` results to the run before. Each
// result has WIDTH columns, which are neighbours along the last axis and are stored as one pack.
typedef struct {
    Dims5 at;
    int shared;
} Run;

#define EACH_IN_RUN(nth, args) UNROLLED(nth, RUN) if (nth < (args)->run)
#define EACH_OWN_IN_RUN(nth, run, args) EACH_IN_RUN(nth, args) if (nth >= (run).shared)

INLINE Run run_of(Index item, const KernelArgs *args) {
    Run run = {locate(item, args), 0};
    run.at.cells[2] *= WIDTH;
    if (args->run == 1) return run;
    const Index first = run.at.cells[1] * args->run;
    run.at.cells[1] = min(first, ROW_AXIS.outputs - args->run);
    run.shared = (int)(first - run.at.cells[1]);
    return run;
}

INLINE Dims5 position_in_run(Run run, const int nth) {
    run.at.cells[1] += nth;
    return run.at;
}

INLINE Dims5 column_of(Dims5 at, const int column) {
    at.cells[2] += column;
    return at;
}

INLINE Index batch_offset(const Dims5 at, const Dims5 strides) {
    return at.outer * strides.outer + at.inner * strides.inner;
}

INLINE Index offset_of(const Dims5 at, const Dims5 strides) {
    Index offset = batch_offset(at, strides);
    UNROLLED(k, 3) offset += at.cells[k] * strides.cells[k];
    return offset;
}

// Some of a window's taps along one axis: the cell of the first, and how many they are.
typedef struct { Index first, count; } Taps;

// The taps of an output's window that lie in the input, or with `padded` also in its padding.
INLINE Taps taps_of(Index output, const KernelWindow axis, bool padded) {
    const Index start = output * axis.stride - axis.before;
    const Index skipped = taps_before(padded ? axis.counted_from : 0, start, axis);
    Taps taps;
    taps.first = start + skipped * axis.dilation.value;
    taps.count = taps_before(padded ? axis.counted_to : axis.length, start, axis) - skipped;
    return taps;
}
