// Neighbouring windows along one axis of a tile, unrolled.
//
// Sets WINDOW(i) to the merge of TAP(i, 0) to TAP(i, size - 1), for `count` windows, which is at
// most the constant `most`. With `overlaps`, window i + `step` is window i one tap further on. A
// block of such windows is then cut after the last one's first tap: what lies before the cut grows
// from the last window to the first, and what lies after it from the first to the last. That takes
// about three merges a window, whatever its size, and nothing is ever taken out of a sum.
// Windows of three taps go alone, as one instruction can take the maximum of three.
#define SLIDE(Type, merge, WINDOW, TAP, most, count, size, step, overlaps)                  \
    {                                                                                       \
        const int block = (overlaps) && (size) > 3 ? (size) - 1 : 1;                        \
        Type before[most], after[most];                                                     \
        UNROLLED(back, most) if (back < (count)) {                                          \
            const int i = (count) - 1 - back;                                               \
            before[i] = TAP(i, 0);                                                          \
            if (back >= (step) && (i / (step) + 1) % block != 0)                            \
                before[i] = merge(before[i], before[i + (step)]);                           \
        }                                                                                   \
        UNROLLED(i, most) if (i < (count)) {                                                \
            if ((size) > 1 && i / (step) % block == 0) {                                    \
                const int left = ((count) - 1 - i) / (step) + 1;                            \
                const int cut = left < block ? left : block;                                \
                after[i] = TAP(i, cut);                                                     \
                UNROLLED(tap, size) if (tap > cut) after[i] = merge(after[i], TAP(i, tap)); \
            } else if ((size) > 1) {                                                        \
                after[i] = merge(after[i - (step)], TAP(i, (size) - 1));                    \
            }                                                                               \
            WINDOW(i) = (size) > 1 ? merge(before[i], after[i]) : before[i];                \
        }                                                                                   \
    }

#define SLIDE_ACROSS(Type, merge, WINDOW, TAP, count, variant)                  \
    SLIDE(Type, merge, WINDOW, TAP, LANES, count, COLUMN_SIZE, COLUMN_DILATION, \
          IS_RUN(variant) && COLUMN_STRIDE == 1)

#define SLIDE_DOWN(Type, merge, WINDOW, TAP, variant)                                    \
    SLIDE(Type, merge, WINDOW, TAP, TILE_ROWS, ROWS_OF(variant), ROW_SIZE, ROW_DILATION, \
          !CROSS && ROW_STRIDE == 1)

// These serve a kernel that has reduced each input row `r` to across[r][lane], and kept the middle
// taps in middle[r][lane]. With CROSS the window is 3 x 3 without its corners.
#define ACROSS(lane) across[r][lane]
#define ROW_TAP(t, tap) \
    (CROSS && (tap) != 1 ? middle : across)[(t) * ROW_STRIDE + (tap) * ROW_DILATION][lane]
#define TILE_WINDOW(t) windows[t][lane]
