// A *tile* is a block of results that one work group makes, with the cells that their windows hold.
// A cell's *place* is its row-major position in the tile, so each window is the same chords from
// its own *corner* on. The tile leaves out the cells that a dilation or a long stride skips.

#if IN_LOCAL_MEMORY
#define TILE_MEMORY SHARED
#define TILE_BARRIER BARRIER
#else
#define TILE_MEMORY GLOBAL
#define TILE_BARRIER GLOBAL_BARRIER
#endif

typedef struct {
    // The tile's first output, and how far apart the others are. Those in between belong to other
    // tiles, since their dilated windows hold other cells.
    Index first, phases;
    // From one window to the next: the taps in the input, and the places in the tile.
    Index stride;
    uint pitch;
    uint results, cells;
} TileAxis;

typedef struct {
    TileAxis axes[3];
    // The first of its volumes. `outer` and `inner` count as one axis, the tile's slowest.
    Index first_volume;
    int results, cells;
} Tile;

// Divides `*n` in place and returns the remainder.
INLINE uint take_digit(uint *n, uint base) {
    const uint whole = *n;
    *n = whole / base;
    return whole - *n * base;
}

INLINE Tile tile_of(Index number, const Parameters *p) {
    Tile tile;
    tile.results = tile.cells = (int)p->tile_volumes;
    UNROLLED(i, 3) {
        const int k = 2 - i;
        const KernelWindow window = p->args.axes[k].window;
        TileAxis axis;
        axis.phases = min(window.dilation.value / p->common_factors[k], window.outputs);
        axis.stride = window.stride / p->common_factors[k];
        axis.pitch = (uint)min(axis.stride, window.size);
        axis.results = (uint)p->tile_results[k];
        axis.cells = (axis.results - 1) * axis.pitch + (uint)window.size;
        const Index covered = axis.phases * axis.results;
        const Index tiles = ((window.outputs - 1) / covered + 1) * axis.phases;
        const Index own = number % tiles;
        number /= tiles;
        axis.first = own / axis.phases * covered + own % axis.phases;
        tile.axes[k] = axis;
        tile.results *= axis.results, tile.cells *= axis.cells;
    }
    tile.first_volume = number * p->tile_volumes;
    return tile;
}

INLINE Dims5 start_of_volume(Index volume, const Parameters *p) {
    Dims5 at = {min(volume, p->volumes - 1)};
    at.inner = split_off(&at.outer, p->args.inner);
    return at;
}

// A place that no result needs, in a tile that overhangs the array, gets the last cell that one does.
INLINE Cursor cursor_of_place(const Tile *tile, uint place, const Parameters *p) {
    const KernelArgs *args = &p->args;
    uint along[3];
    UNROLLED(i, 3) along[2 - i] = take_digit(&place, tile->axes[2 - i].cells);
    Cursor cursor = cursor_at(start_of_volume(tile->first_volume + place, p), args);
    UNROLLED(k, 3) {
        const KernelWindow window = args->axes[k].window;
        const TileAxis axis = tile->axes[k];
        Index taps = along[k];
        if (axis.stride > window.size) taps += along[k] / axis.pitch * (axis.stride - window.size);
        const Index dilation = window.dilation.value;
        const Index last = (window.outputs - 1) * window.stride + (window.size - 1) * dilation;
        const Index distance = min(axis.first * window.stride + taps * dilation, last);
        cursor = moved(cursor, distance - window.before, k, args);
    }
    return cursor;
}

// One of a tile's windows.
typedef struct {
    Dims5 at;
    int corner;
    // False where the tile overhangs the result.
    bool exists;
} TileWindow;

INLINE TileWindow window_of(const Tile *tile, uint number, const Parameters *p) {
    const bool is_in_tile = number < (uint)tile->results;
    uint along[3];
    UNROLLED(i, 3) along[2 - i] = take_digit(&number, tile->axes[2 - i].results);
    const Index volume = tile->first_volume + number;
    TileWindow window = {start_of_volume(volume, p), (int)number, is_in_tile && volume < p->volumes};
    UNROLLED(k, 3) {
        const TileAxis axis = tile->axes[k];
        window.at.cells[k] = axis.first + along[k] * axis.phases;
        window.corner = window.corner * axis.cells + along[k] * axis.pitch;
        window.exists &= window.at.cells[k] < p->args.axes[k].window.outputs;
    }
    return window;
}
