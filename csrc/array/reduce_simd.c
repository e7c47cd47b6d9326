/* Folding a tile on the CPU. */
#include "array/tile_states.h"

/* A long line is folded in this many interleaved runs, which fill the SIMD registers. */
enum { LANES = 16 };

typedef struct {
    gs_tile_block block;
    size_t line;           /* of the block's first, among the states */
    int64_t place;         /* of its first element, in its line */
    const number *centres; /* by line, among the states */
} piece;

GS_INLINE number centre_of(gs_fold fold, const piece *p, size_t line) {
    return fold == GS_FOLD_SQUARES ? p->centres[line] : 0;
}

GS_INLINE gs_state fold_lanes(gs_fold fold, bool skip_nan, const number *x, size_t count,
                              int64_t place, number centre) {
    gs_state state = gs_empty_state(fold);
    total wide[LANES];
    number level[LANES];
    int64_t counts[LANES];
    for (int lane = 0; lane < LANES; lane++)
        wide[lane] = state.wide, level[lane] = state.level, counts[lane] = state.count;
    for (size_t i = 0; i < count; i += LANES) {
        GS_ROLLED
        for (int lane = 0; lane < LANES; lane++) {
            gs_state own =
                gs_extend(fold, skip_nan, (gs_state){wide[lane], level[lane], counts[lane]},
                          x[i + lane], place + (int64_t)i + lane, centre);
            wide[lane] = own.wide, level[lane] = own.level, counts[lane] = own.count;
        }
    }
    GS_ROLLED
    for (int lane = 0; lane < LANES; lane++)
        state = gs_join(fold, state, (gs_state){wide[lane], level[lane], counts[lane]});
    return state;
}

GS_INLINE void fold_along(gs_fold fold, bool skip_nan, const piece *p, gs_states *restrict states) {
    size_t width = p->block.width,
           in_lanes = width >= (size_t)3 * LANES ? width - width % LANES : 0;
    for (size_t row = 0; row < p->block.rows; row++) {
        const number *x = (const number *)p->block.data + (ptrdiff_t)row * p->block.pitch;
        number centre = centre_of(fold, p, p->line + row);
        gs_state state = gs_get_state(states, p->line + row);
        if (in_lanes)
            state = gs_join(fold, state, fold_lanes(fold, skip_nan, x, in_lanes, p->place, centre));
        GS_ROLLED
        for (size_t i = in_lanes; i < width; i++)
            state = gs_extend(fold, skip_nan, state, x[i], p->place + (int64_t)i, centre);
        gs_set_state(states, p->line + row, state);
    }
}

/* Rows that are read together wait for memory together, and share a load and a store of each state.
 * Only plain sums go so, as GCC does not vectorise several steps of a fold that selects. Gives how
 * many rows it took. */
GS_INLINE size_t sum_down_by_fours(gs_tile_block block, gs_states *restrict states) {
    size_t row = 0;
    for (; row + 4 <= block.rows; row += 4) {
        const number *x = (const number *)block.data + (ptrdiff_t)row * block.pitch;
        GS_INDEPENDENT
        for (size_t i = 0; i < block.width; i++) {
            gs_state state = gs_get_state(states, i);
            GS_UNROLL
            for (ptrdiff_t k = 0; k < 4; k++)
                state = gs_extend(GS_FOLD_FINE_SUM, false, state, (x + k * block.pitch)[i], 0, 0);
            gs_set_state(states, i, state);
        }
    }
    return row;
}

GS_INLINE void fold_down(gs_fold fold, bool skip_nan, const piece *given,
                         gs_states *restrict states) {
    const piece p = *given;
    size_t done = fold == GS_FOLD_FINE_SUM && !skip_nan ? sum_down_by_fours(p.block, states) : 0;
    for (size_t row = done; row < p.block.rows; row++) {
        const number *x = (const number *)p.block.data + (ptrdiff_t)row * p.block.pitch;
        GS_INDEPENDENT
        for (size_t i = 0; i < p.block.width; i++)
            gs_set_state(states, i,
                         gs_extend(fold, skip_nan, gs_get_state(states, i), x[i],
                                   p.place + (int64_t)row, centre_of(fold, &p, i)));
    }
}

#define DEFINE(fold)                                                                               \
    static void fold_as_##fold(bool down, bool skip_nan, const piece *p, gs_states *states) {      \
        if (skip_nan && !GS_INTEGER)                                                               \
            down ? fold_down(fold, true, p, states) : fold_along(fold, true, p, states);           \
        else                                                                                       \
            down ? fold_down(fold, false, p, states) : fold_along(fold, false, p, states);         \
    }
GS_FOLDS(DEFINE)

#define LIST(fold) fold_as_##fold,
static void (*const folders[])(bool, bool, const piece *, gs_states *) = {GS_FOLDS(LIST)};

static void store_statistics(const gs_reduce_pass *pass, gs_tile tile, const gs_states *states) {
    const gs_folding *folding = pass->folding;
    number values[GS_TILE_LINES];
    int64_t counts[GS_TILE_LINES];
    bool gives_count = gs_gives_count(pass->statistic);
    for (size_t i = 0; i < tile.lines; i++) {
        if (gives_count)
            counts[i] =
                gs_read_count(pass->statistic, gs_get_state(states, i), folding->lines.length);
        else
            values[i] = gs_read_number(pass->statistic, folding->fold, gs_get_state(states, i),
                                       gs_number_from_word(pass->ddof));
    }
    gs_convert(
        gives_count ? gs_packed_run(counts, GS_INT64) : gs_packed_run(values, GS_NUMBER_DTYPE),
        tile.lines, pass->target->dtype, gs_array_address(pass->target, (ptrdiff_t)tile.line));
}

static void fold_tile(const gs_tiling *tiling, gs_tile tile) {
    const gs_folding *folding = tiling->folding;
    const gs_array *centres = tiling->reduce ? tiling->reduce->centres : NULL;
    gs_states states;
    _Alignas(GS_ALIGNMENT) number buffer[GS_TILE_BLOCK];
    gs_state empty = gs_empty_state(folding->fold);
    for (size_t i = 0; i < tile.lines; i++)
        gs_set_state(&states, i, empty);
    for (gs_tile at = {0}; gs_next_piece(&folding->lines, tile, &at);) {
        piece p = {
            gs_open_block(&folding->source, &folding->lines, at, GS_NUMBER_DTYPE, buffer, true),
            at.line - tile.line, (int64_t)at.first,
            centres ? (const number *)gs_array_address(centres, (ptrdiff_t)tile.line) : NULL};
        folders[folding->fold](folding->lines.inner > 1, folding->skip_nan, &p, &states);
    }
    for (size_t i = 0; tiling->states && i < tile.lines; i++)
        *gs_kept_state(tiling, tile.line + i, tile.part) = gs_get_state(&states, i);
    if (!tiling->states && tiling->reduce)
        store_statistics(tiling->reduce, tile, &states);
}

static void join_parts(const gs_tiling *tiling, gs_tile tile) {
    gs_states states;
    for (size_t part = 0; part < tiling->parts; part++)
        for (size_t i = 0; i < tile.lines; i++) {
            gs_state own = *gs_kept_state(tiling, tile.line + i, part);
            gs_set_state(&states, i,
                         part ? gs_join(tiling->folding->fold, gs_get_state(&states, i), own)
                              : own);
        }
    store_statistics(tiling->reduce, tile, &states);
}

const gs_reduce_loops GS_SIMD_SYMBOL(gs_reduce_variants) = {fold_tile, join_parts};
