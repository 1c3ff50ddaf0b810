// Level n of a block tree holds the partial results of aligned blocks of radix^n taps, so a long
// window is a few blocks of each level. With dilation, the taps of each phase form their own
// blocks, which lie interleaved as the taps do.
//
// A walk over a window has two segments on each level: the blocks before those that the next level
// covers, then the blocks after them. Segments 0 and 1 are of the taps themselves.

typedef struct {
    int segment;
    // The segment's range, counted in one phase from the first tap or from the tree's first block.
    Index from, to;
    bool is_last;
    // The level's part of the window, where the level begins, and its length.
    Index low, high, level_start, level_length;
} TreeWalk;

// Starts a walk over the taps [low, high) of one phase.
INLINE TreeWalk start_walk(Index low, Index high, Index taps_in_line) {
    const TreeWalk walk = {-1, 0, 0, false, low, high, 0, taps_in_line};
    return walk;
}

// Moves on to the next segment, and returns false if there is none.
INLINE bool next_segment(TreeWalk *walk, const Parameters *p) {
    if (walk->is_last) return false;
    ++walk->segment;
    const Index mask = ((Index)1 << p->radix_shift) - 1;
    const Index whole_from = (walk->low + mask) & ~mask, whole_to = walk->high & ~mask;
    const bool is_after = walk->segment & 1;
    walk->is_last = walk->segment == 2 * p->levels || whole_from >= whole_to;
    walk->from = walk->level_start + (is_after ? whole_to : walk->low);
    walk->to = walk->level_start + (walk->is_last || is_after ? walk->high : whole_from);
    if (is_after) {
        if (walk->segment > 1) walk->level_start += walk->level_length;
        walk->level_length >>= p->radix_shift;
        walk->low = whole_from >> p->radix_shift, walk->high = whole_to >> p->radix_shift;
    }
    return true;
}
