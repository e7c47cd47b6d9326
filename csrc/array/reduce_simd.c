/* The CPU's SIMD loops for reductions, which fold one tile at a time. See tiles.h for the terms. */
#include "array/tile_states.h"

/* A long line is folded in this many interleaved lanes, which fill the SIMD registers. */
enum { LANES = 16 };

typedef struct {
    gs_tile_block block;
    size_t line;           /* the block's first line, relative to the tile */
    int64_t index;         /* the index in its line of the block's first element */
    const number *centres; /* one for each line of the tile */
} piece;

GS_INLINE number centre_of(gs_fold fold, const piece *p, size_t line) {
    return fold == GS_FOLD_VARIANCE ? p->centres[line] : 0;
}

GS_INLINE gs_fold_state fold_lanes(gs_fold fold, bool skip_nan, const number *x, size_t count,
                                   int64_t index, number centre) {
    gs_fold_state state = gs_empty_state(fold);
    total accumulator[LANES];
    number value[LANES];
    int64_t counts[LANES];
    for (int lane = 0; lane < LANES; lane++)
        accumulator[lane] = state.accumulator, value[lane] = state.value,
        counts[lane] = state.count;
    for (size_t i = 0; i < count; i += LANES) {
        GS_ROLLED
        for (int lane = 0; lane < LANES; lane++) {
            gs_fold_state updated = gs_accumulate(
                fold, skip_nan, (gs_fold_state){accumulator[lane], value[lane], counts[lane]},
                x[i + lane], index + (int64_t)i + lane, centre);
            accumulator[lane] = updated.accumulator, value[lane] = updated.value,
            counts[lane] = updated.count;
        }
    }
    GS_ROLLED
    for (int lane = 0; lane < LANES; lane++)
        state = gs_merge_states(fold, state,
                                (gs_fold_state){accumulator[lane], value[lane], counts[lane]});
    return state;
}

/* Folds a block in which each row is a range of one line. */
GS_INLINE void fold_along(gs_fold fold, bool skip_nan, const piece *p,
                          gs_fold_states *restrict states) {
    size_t width = p->block.width,
           in_lanes = width >= (size_t)3 * LANES ? width - width % LANES : 0;
    for (size_t row = 0; row < p->block.rows; row++) {
        const number *x = (const number *)p->block.data + (ptrdiff_t)row * p->block.pitch;
        number centre = centre_of(fold, p, p->line + row);
        gs_fold_state state = gs_get_state(states, p->line + row);
        if (in_lanes)
            state = gs_merge_states(fold, state,
                                    fold_lanes(fold, skip_nan, x, in_lanes, p->index, centre));
        GS_ROLLED
        for (size_t i = in_lanes; i < width; i++)
            state = gs_accumulate(fold, skip_nan, state, x[i], p->index + (int64_t)i, centre);
        gs_set_state(states, p->line + row, state);
    }
}

/* Sums four rows at a time, and returns the number of rows done. Their loads overlap, and each
 * state is loaded and stored once for all four. Only sums are unrolled like this, because GCC does
 * not vectorise several steps of a fold that has conditionals. */
GS_INLINE size_t sum_down_by_fours(gs_tile_block block, gs_fold_states *restrict states) {
    size_t row = 0;
    for (; row + 4 <= block.rows; row += 4) {
        const number *x = (const number *)block.data + (ptrdiff_t)row * block.pitch;
        GS_INDEPENDENT
        for (size_t i = 0; i < block.width; i++) {
            gs_fold_state state = gs_get_state(states, i);
            GS_UNROLL
            for (ptrdiff_t k = 0; k < 4; k++)
                state = gs_accumulate(GS_FOLD_COMPENSATED_SUM, false, state,
                                      (x + k * block.pitch)[i], 0, 0);
            gs_set_state(states, i, state);
        }
    }
    return row;
}

/* Folds a block in which each column is a range of one line. */
GS_INLINE void fold_down(gs_fold fold, bool skip_nan, const piece *shared_piece,
                         gs_fold_states *restrict states) {
    const piece p = *shared_piece;
    size_t done =
        fold == GS_FOLD_COMPENSATED_SUM && !skip_nan ? sum_down_by_fours(p.block, states) : 0;
    for (size_t row = done; row < p.block.rows; row++) {
        const number *x = (const number *)p.block.data + (ptrdiff_t)row * p.block.pitch;
        GS_INDEPENDENT
        for (size_t i = 0; i < p.block.width; i++)
            gs_set_state(states, i,
                         gs_accumulate(fold, skip_nan, gs_get_state(states, i), x[i],
                                       p.index + (int64_t)row, centre_of(fold, &p, i)));
    }
}

#define DEFINE(fold)                                                                               \
    static void fold_as_##fold(bool down, bool skip_nan, const piece *p, gs_fold_states *states) { \
        if (skip_nan && !GS_INTEGER)                                                               \
            down ? fold_down(fold, true, p, states) : fold_along(fold, true, p, states);           \
        else                                                                                       \
            down ? fold_down(fold, false, p, states) : fold_along(fold, false, p, states);         \
    }
GS_FOLDS(DEFINE)

#define LIST(fold) fold_as_##fold,
static void (*const fold_functions[])(bool, bool, const piece *,
                                      gs_fold_states *) = {GS_FOLDS(LIST)};

static void store_statistics(const gs_reduce_pass *pass, gs_tile tile,
                             const gs_fold_states *states) {
    const gs_fold_plan *fold_plan = pass->fold_plan;
    number values[GS_TILE_LINES];
    int64_t counts[GS_TILE_LINES];
    bool gives_count = gs_is_count_or_bool(pass->statistic);
    for (size_t i = 0; i < tile.lines; i++) {
        if (gives_count)
            counts[i] = gs_finalize_count(pass->statistic, gs_get_state(states, i),
                                          fold_plan->lines.length);
        else
            values[i] =
                gs_finalize_number(pass->statistic, fold_plan->fold, gs_get_state(states, i),
                                   gs_number_from_word(pass->ddof));
    }
    gs_convert(
        gives_count ? gs_packed_run(counts, GS_INT64) : gs_packed_run(values, GS_NUMBER_DTYPE),
        tile.lines, pass->target->dtype, gs_array_address(pass->target, (ptrdiff_t)tile.line));
}

static void fold_tile(const gs_tiling *tiling, gs_tile tile) {
    const gs_fold_plan *fold_plan = tiling->fold_plan;
    const gs_array *centres = tiling->reduce ? tiling->reduce->centres : NULL;
    gs_fold_states states;
    _Alignas(GS_ALIGNMENT) number buffer[GS_TILE_BLOCK];
    gs_fold_state empty = gs_empty_state(fold_plan->fold);
    for (size_t i = 0; i < tile.lines; i++)
        gs_set_state(&states, i, empty);
    for (gs_tile at = {0}; gs_next_piece(&fold_plan->lines, tile, &at);) {
        piece p = {
            gs_open_block(&fold_plan->source, &fold_plan->lines, at, GS_NUMBER_DTYPE, buffer, true),
            at.line - tile.line, (int64_t)at.first,
            centres ? (const number *)gs_array_address(centres, (ptrdiff_t)tile.line) : NULL};
        fold_functions[fold_plan->fold](fold_plan->lines.inner > 1, fold_plan->skip_nan, &p,
                                        &states);
    }
    for (size_t i = 0; tiling->states && i < tile.lines; i++)
        *gs_chunk_state(tiling, tile.line + i, tile.chunk) = gs_get_state(&states, i);
    if (!tiling->states && tiling->reduce)
        store_statistics(tiling->reduce, tile, &states);
}

static void merge_chunks(const gs_tiling *tiling, gs_tile tile) {
    gs_fold_states states;
    for (size_t chunk = 0; chunk < tiling->chunks; chunk++)
        for (size_t i = 0; i < tile.lines; i++) {
            gs_fold_state chunk_state = *gs_chunk_state(tiling, tile.line + i, chunk);
            gs_set_state(&states, i,
                         chunk ? gs_merge_states(tiling->fold_plan->fold, gs_get_state(&states, i),
                                                 chunk_state)
                               : chunk_state);
        }
    store_statistics(tiling->reduce, tile, &states);
}

const gs_reduce_loops GS_SIMD_SYMBOL(gs_reduce_variants) = {fold_tile, merge_chunks};
