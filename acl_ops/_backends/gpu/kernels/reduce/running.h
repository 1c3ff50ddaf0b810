// Adds up many states, BATCH at a time, with a rounding error that does not grow with their number.

// A running state, and what rounding has taken from its total so far.
typedef struct {
    State state, lost;
} Running;

INLINE Running start_running(void) {
    const Running running = {no_cells(), no_cells()};
    return running;
}

INLINE State final_state(Running running) { return corrected(running.state, running.lost); }

// Merges BATCH states in pairs and adds them. `batch` has room for as many more.
INLINE void add_batch(Running *running, State *batch) {
    UNROLLED(i, BATCH - 1) batch[BATCH + i] = join(batch[2 * i], batch[2 * i + 1], true);
    const State added = batch[2 * BATCH - 2];
#if SCALED_SPREAD
    if (added.unit > running->state.unit) {
        const Total shrinking = ratio_of(running->state.unit, added.unit);
        running->lost.total *= shrinking * shrinking;
        running->state = in_units_of(added.unit, running->state);
    }
#endif
#if SPREAD
    // What the total gains is more than the batch's own.
    const State before = running->state;
    running->state.total = 0;
    running->state = join(running->state, added, true);
    note_rounding(&running->lost, before, running->state);
    running->state.total += before.total;
#else
    note_rounding(&running->lost, running->state, added);
    running->state = merge(running->state, added);
#endif
}
