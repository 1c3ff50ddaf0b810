// Finds the windows that hold a cell, along one axis.

// Where a cell lies in one window.
typedef struct {
    // The cell's position in the image, and its distance from the window's first tap.
    Index cell, distance;
    // Whether one of the window's taps lies on it, and then which.
    bool held;
    Index tap;
} CellInWindow;

INLINE CellInWindow cell_in_window(Index cell, Index distance, const KernelWindow axis) {
    Index tap = max(distance, (Index)0);
    const bool on_tap = split_off(&tap, axis.dilation) == 0;
    const CellInWindow spot = {cell, distance, (distance >= 0) & on_tap & (tap < axis.size), tap};
    return spot;
}

INLINE CellInWindow cell_in(Index window, Index cell, const KernelWindow axis) {
    return cell_in_window(cell, cell + axis.before - window * axis.stride, axis);
}

// Every `step`th window from `first` on, up to but not including `stop`.
typedef struct { Index first, stop, step; } Holders;

#define EACH_HOLDER(window, holders) \
    for (Index window = (holders).first; window < (holders).stop; window += (holders).step)

// The windows that hold a single cell, or all those that reach into a longer stretch of `cells`.
INLINE Holders holders_of(Index cell, const int cells, const KernelWindow axis,
                          const Spacing spacing) {
    const Index clear = cell + axis.before - (axis.size - 1) * axis.dilation.value;
    const Index last_start = cell + cells - 1 + axis.before;
    Holders holders;
    holders.first = clear > 0 ? divide(clear + axis.stride - 1, spacing.stride) : 0;
    holders.stop = last_start < 0 ? 0 : min(divide(last_start, spacing.stride) + 1, axis.outputs);
    holders.step = cells == 1 ? spacing.holder_step : 1;
    if (cells > 1 || axis.dilation.value == 1) return holders;
    const Index limit = min(holders.first + holders.step, holders.stop);
    while (holders.first < limit && !cell_in(holders.first, cell, axis).held) ++holders.first;
    if (holders.first == limit) holders.stop = 0;
    return holders;
}
