// The quantiles of TILE_ROWS x TILE_COLUMNS windows whose cells are all valid, by one network in
// registers. _backends/networks.py writes its steps.

// A run of 16-bit or shorter keys is two such tiles, one below the other.
#define HALVES (RUN / TILE_ROWS)
#define IN_PAIRS (HALVES == 2 && HAS_PAIRED_SHORTS)

// The key at so many cells from the first tap of the window at `at`.
INLINE Key key_from(const Source source, const Dims5 at, const Index plane, const Index row,
                    const Index column, const KernelArgs *args) {
    const Index distances[3] = {plane, row, column};
    Cursor cursor = cursor_at(at, args);
    UNROLLED(k, 3) {
        const KernelWindow axis = args->axes[k].window;
        cursor = moved(cursor, (at.cells[k] * axis.stride - axis.before) + distances[k], k, args);
    }
    return key_of(cell_at(source, cursor, args).bits);
}

#define LOAD(name, plane, row, column)                                                    \
    Key name = key_from(source, at, plane, row, column, args);                            \
    if (IN_PAIRS)                                                                         \
        name |= key_from(source, at, plane, row + TILE_ROWS * ROW_AXIS.stride, column, args) << 16;
#define LESSER(name, a, b) const Key name = LEAST(a, b);
#define GREATER(name, a, b) const Key name = GREATEST(a, b);
#define CHOOSE(row, column, lower, upper, greatest)                                 \
    UNROLLED(i, AT_ONCE) {                                                          \
        const Found own = {OWN(lower, i), OWN(upper, i), TAPS,                      \
                           is_nan_key(OWN(greatest, i))};                           \
        found[i * TILE_ROWS + row][column] = own;                                   \
    }

KERNEL(selection) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    // A row's last tile moves back so as to be whole, as a column's last run does.
    Run run = run_of(ITEM, args);
    const Index first_column = run.at.cells[2] * TILE_COLUMNS;
    run.at.cells[2] = min(first_column, COLUMN_AXIS.outputs - TILE_COLUMNS);

    ROLLED(half_number, HALVES / AT_ONCE) {
        const int first_row = half_number * TILE_ROWS;
        const Dims5 at = position_in_run(run, first_row);
        Found found[AT_ONCE * TILE_ROWS][TILE_COLUMNS];
        EACH_STEP
        UNROLLED(row, AT_ONCE * TILE_ROWS) UNROLLED(column, TILE_COLUMNS) {
            const Dims5 own = column_of(position_in_run(run, first_row + row), column);
            const Result result = result_of(found[row][column], source, own, p.position, args);
            if (first_row + row >= run.shared && own.cells[2] >= first_column)
                store(targets, own, &result, args);
        }
    }
}
