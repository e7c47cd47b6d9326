/* The CPU's SIMD loops for scans, which scan one tile at a time. See tiles.h for the terms. */
#include "array/tile_states.h"
#include "base/size.h"

typedef struct {
    gs_tile_block source, target;
    size_t line; /* the blocks' first line, relative to the tile */
    bool exclusive;
} piece;

GS_INLINE number *row_of(gs_tile_block block, size_t row) {
    return (number *)block.data + (ptrdiff_t)row * block.pitch;
}

/* Only the updates of the state are sequential. The logarithms are taken in a second loop, which
 * vectorises. */
GS_INLINE gs_fold_state scan_log_sums(bool exclusive, gs_fold_state state, const number *x,
                                      size_t count, number *y) {
    gs_fold_states steps;
    for (size_t done = 0; done < count; done += GS_TILE_LINES - 1) {
        size_t length = gs_min(GS_TILE_LINES - 1, count - done);
        gs_set_state(&steps, 0, state);
        for (size_t i = 0; i < length; i++) {
            state = gs_accumulate(GS_FOLD_LOG_SUM, false, state, x[done + i], 0, 0);
            gs_set_state(&steps, i + 1, state);
        }
        for (size_t i = 0; i < length; i++)
            y[done + i] = gs_running_value(GS_FOLD_LOG_SUM, gs_get_state(&steps, i + !exclusive));
    }
    return state;
}

/* Scans a block in which each row is a range of one line. */
GS_INLINE void scan_along(gs_fold fold, bool skip_nan, piece p, gs_fold_states *restrict states) {
    for (size_t row = 0; row < p.source.rows; row++) {
        const number *restrict x = row_of(p.source, row);
        number *restrict y = row_of(p.target, row);
        gs_fold_state state = gs_get_state(states, p.line + row);
        if (fold == GS_FOLD_LOG_SUM && !skip_nan)
            state = scan_log_sums(p.exclusive, state, x, p.source.width, y);
        else
            for (size_t i = 0; i < p.source.width; i++)
                y[i] = gs_scan_step(fold, skip_nan, p.exclusive, &state, x[i]);
        gs_set_state(states, p.line + row, state);
    }
}

/* Scans a block in which each column is a range of one line. */
GS_INLINE void scan_down(gs_fold fold, bool skip_nan, piece p, gs_fold_states *restrict states) {
    for (size_t row = 0; row < p.source.rows; row++) {
        const number *x = row_of(p.source, row);
        number *y = row_of(p.target, row);
        GS_INDEPENDENT
        for (size_t i = 0; i < p.source.width; i++) {
            gs_fold_state state = gs_get_state(states, i);
            y[i] = gs_scan_step(fold, skip_nan, p.exclusive, &state, x[i]);
            gs_set_state(states, i, state);
        }
    }
}

#define DEFINE(fold)                                                                               \
    static void scan_as_##fold(bool down, bool skip_nan, const piece *p, gs_fold_states *states) { \
        if (skip_nan && !GS_INTEGER)                                                               \
            down ? scan_down(fold, true, *p, states) : scan_along(fold, true, *p, states);         \
        else                                                                                       \
            down ? scan_down(fold, false, *p, states) : scan_along(fold, false, *p, states);       \
    }
GS_SCAN_FOLDS(DEFINE)

#define LIST(fold) scan_as_##fold,
static void (*const scan_functions[])(bool, bool, const piece *,
                                      gs_fold_states *) = {GS_SCAN_FOLDS(LIST)};

static void scan_tile(const gs_tiling *tiling, gs_tile tile) {
    const gs_fold_plan *fold_plan = tiling->fold_plan;
    const gs_scan_pass *pass = tiling->scan;
    bool down = fold_plan->lines.inner > 1;
    gs_fold_states states;
    _Alignas(GS_ALIGNMENT) number read[GS_TILE_BLOCK], written[GS_TILE_BLOCK];
    gs_fold_state empty = gs_empty_state(fold_plan->fold);
    for (size_t i = 0; i < tile.lines; i++)
        gs_set_state(&states, i,
                     tiling->states ? *gs_chunk_state(tiling, tile.line + i, tile.chunk) : empty);
    for (gs_tile at = {0}; gs_next_piece(&fold_plan->lines, tile, &at);) {
        piece p = {
            gs_open_block(&fold_plan->source, &fold_plan->lines, at, GS_NUMBER_DTYPE, read, true),
            gs_open_block(pass->target, &pass->lines, at, GS_NUMBER_DTYPE, written, false),
            at.line - tile.line, pass->exclusive};
        scan_functions[fold_plan->fold](down, fold_plan->skip_nan, &p, &states);
        for (size_t i = 0; pass->exclusive && at.first == 0 && i < at.lines; i++)
            *(down ? row_of(p.target, 0) + i : row_of(p.target, i)) =
                gs_number_from_word(pass->first);
        if (p.target.data == written)
            gs_write_block(pass->target, &pass->lines, at, GS_NUMBER_DTYPE, written);
    }
}

static void scan_chunk_totals(const gs_tiling *tiling, gs_tile tile) {
    gs_fold fold = tiling->fold_plan->fold;
    gs_fold_states states;
    for (size_t chunk = 0; chunk < tiling->chunks; chunk++)
        for (size_t i = 0; i < tile.lines; i++) {
            gs_fold_state *chunk_state = gs_chunk_state(tiling, tile.line + i, chunk);
            gs_fold_state prefix = chunk ? gs_get_state(&states, i) : gs_empty_state(fold);
            gs_set_state(&states, i, gs_merge_states(fold, prefix, *chunk_state));
            *chunk_state = prefix;
        }
}

const gs_scan_loops GS_SIMD_SYMBOL(gs_scan_variants) = {scan_chunk_totals, scan_tile};
