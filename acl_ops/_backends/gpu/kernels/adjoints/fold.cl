// The backward pass of adding a border: a cell adds up its own gradient and those of its copies.
// A place is a position in the bordered array, counted from the first cell of the input.

typedef VALUE(X) Real;

// Whether the border along axis `k` can hold a copy of a cell.
INLINE bool may_be_copied(Index cell, const int k, const KernelArgs *args) {
    const KernelWindow axis = args->axes[k].window;
    const Index width = max(axis.before, axis.outputs - axis.before - axis.length);
    const bool is_near_an_end = (cell <= width) | (cell >= axis.length - 1 - width);
    return (args->rule.border > CONSTANT) & (width > 0) & is_near_an_end;
}

// The first place from `start` on that is or copies a cell along axis `k`. If there is none, it
// lies past the border.
INLINE Index next_place(Index start, Index cell, const int k, const KernelArgs *args) {
    const KernelAxis axis = args->axes[k];
    const Index end = axis.window.outputs - axis.window.before;
    if (!may_be_copied(cell, k, args)) return start <= cell ? cell : end;
    if (args->rule.border == REPLICATE) {
        const Index place = cell == 0 ? start : max(start, cell);
        return (place <= cell) | (cell == axis.window.length - 1) ? place : end;
    }
    const Index image = args->rule.border == WRAP ? cell : -(args->rule.border == REFLECT) - cell;
    return start + min(modulo(cell - start, axis.period), modulo(image - start, axis.period));
}

#define EACH_PLACE(k)                                                                 \
    for (place.cells[k] = next_place(-args->axes[k].window.before, at.cells[k], k, args); \
         place.cells[k] < args->axes[k].window.outputs - args->axes[k].window.before;     \
         place.cells[k] = next_place(place.cells[k] + 1, at.cells[k], k, args))

INLINE Real gradient_at(GLOBAL const uchar *gradients, Dims5 place, const KernelArgs *args) {
    UNROLLED(k, 3) place.cells[k] += args->axes[k].window.before;
    return DECODE(X, ELEMENT(X, gradients, offset_of(place, args->x)));
}

// Adding line by line keeps the rounding error short.
INLINE Real with_copies(GLOBAL const uchar *gradients, const Dims5 at, const KernelArgs *args) {
    Dims5 place = at;
    Real total = 0;
    EACH_PLACE(0) {
        Real of_plane = 0;
        EACH_PLACE(1) {
            Real of_line = 0;
            EACH_PLACE(2) of_line += gradient_at(gradients, place, args);
            of_plane += of_line;
        }
        total += of_plane;
    }
    return total;
}

KERNEL(fold) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    Run run = {locate(ITEM, args), 0};
    run.at.cells[1] *= args->run;
    const Index count = min(args->run, ROW_AXIS.length - run.at.cells[1]);

    // Most cells have no copy. A run's loads come before its stores, to be under way at once.
    Real own[RUN];
    UNROLLED(nth, RUN) if (nth < count)
        own[nth] = gradient_at(INPUT(0), position_in_run(run, nth), args);
    UNROLLED(nth, RUN) if (nth < count) {
        const Dims5 at = position_in_run(run, nth);
        bool has_copies = false;
        UNROLLED(k, 3) has_copies |= may_be_copied(at.cells[k], k, args);
        const Real total = has_copies ? with_copies(INPUT(0), at, args) : own[nth];
        TARGET(X, OUTPUT(0), offset_of(at, args->y)) = ENCODE(X, total);
    }
}
