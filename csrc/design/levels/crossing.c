/* Finds the redundant factors, sorts the rows, and builds the pattern of Z'WZ. */
#include "design/levels/crossing.h"

#include <string.h>

#include "design/levels/ranges.h"
#include "design/sort.h"

/* Whether factor `a` has more levels than `b`, or as many and an earlier place. */
static bool outranks(const gs_crossing *c, size_t a, size_t b) {
    size_t a_levels = c->factors[a].coded.levels, b_levels = c->factors[b].coded.levels;
    return a_levels > b_levels || (a_levels == b_levels && a < b);
}

static gs_status copy_factors(gs_crossing *c, const gs_coded *factors, const uint8_t *skips,
                              gs_call *call) {
    c->factors = gs_arena_alloc(&c->store.arena, c->factor_count, sizeof *c->factors);
    GS_TRY(gs_arena_check(&c->store.arena, call));
    for (size_t k = 0; k < c->factor_count; k++) {
        int32_t *codes;
        GS_TRY(gs_store_array(&c->store, c->all_rows, sizeof *codes, (void *)&codes, call));
        GS_TRY(gs_copy_codes(factors[k], c->all_rows, skips, codes, call));
        c->factors[k].coded = (gs_coded){codes, factors[k].levels};
        c->major = outranks(c, k, c->major) ? k : c->major;
    }
    return GS_OK;
}

static gs_status find_finer_factor(gs_crossing *c, size_t coarse, const uint8_t *skips,
                                   gs_call *call) {
    gs_crossed_factor *factor = &c->factors[coarse];
    int32_t *parents =
        gs_arena_alloc_raw(&c->store.arena, c->factors[c->major].coded.levels, sizeof *parents);
    GS_TRY(gs_arena_check(&c->store.arena, call));
    for (size_t k = 0; k < c->factor_count && !factor->parents; k++) {
        bool is_nested = false;
        if (outranks(c, k, coarse))
            GS_TRY(gs_find_parents(c->factors[k].coded, factor->coded.codes, c->all_rows, skips,
                                   parents, &is_nested, call));
        factor->finer = k;
        factor->parents = is_nested ? parents : NULL;
    }
    return GS_OK;
}

static bool is_minor(const gs_crossing *c, size_t k) {
    return k != c->major && !c->factors[k].parents;
}

static gs_status number_levels(gs_crossing *c, gs_call *call) {
    c->levels = c->major_levels = c->factors[c->major].coded.levels;
    for (size_t k = 0; k < c->factor_count; k++)
        if (is_minor(c, k)) {
            c->factors[k].first = c->levels;
            c->levels += c->factors[k].coded.levels;
            c->minors++;
        }
    c->minor_levels = c->levels - c->major_levels;
    c->all_levels = c->levels;
    for (size_t k = 0; k < c->factor_count; k++)
        if (c->factors[k].parents) {
            c->factors[k].first = c->all_levels;
            c->all_levels += c->factors[k].coded.levels;
        }
    size_t entries = gs_size_product(c->all_rows, gs_max(c->minors * (c->minors - 1), 1));
    if (c->all_levels > INT32_MAX || entries >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "%zu rows and %zu levels are too many for %zu absorbed factors; keep the "
                       "smallest factors as ordinary terms",
                       c->all_rows, c->all_levels, c->factor_count);
    return GS_OK;
}

typedef struct {
    const gs_crossing *crossing;
    uint32_t *rows, *columns;
} filling;

static void fill_positions(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const filling *f = context;
    const gs_crossing *c = f->crossing;
    for (size_t level = first; level < end; level++)
        for (size_t i = c->major_starts[level]; i < c->major_starts[level + 1]; i++) {
            c->major_codes[i] = (uint32_t)level;
            f->rows[c->order[i]] = (uint32_t)i;
        }
}

static void fill_minor_codes(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const gs_crossing c = *(const gs_crossing *)context;
    uint32_t *column = c.minor_codes;
    for (size_t k = 0; k < c.factor_count; k++) {
        if (!is_minor(&c, k))
            continue;
        const int32_t *codes = c.factors[k].coded.codes;
        uint32_t shift = (uint32_t)(c.factors[k].first - c.major_levels);
        for (size_t i = first; i < end; i++)
            column[i * c.minors] = shift + (uint32_t)codes[c.order[i]];
        column++;
    }
}

static gs_status new_indices(gs_crossing *c, size_t count, uint32_t **indices, gs_call *call) {
    return gs_store_array(&c->store, count, sizeof **indices, (void *)indices, call);
}

static gs_status sort_rows(gs_crossing *c, gs_call *call) {
    gs_store *store = &c->store;
    uint32_t *positions;
    GS_TRY(new_indices(c, c->major_levels + 1, &c->major_starts, call));
    GS_TRY(new_indices(c, c->all_rows, &c->order, call));
    GS_TRY(gs_sort_by_level(c->factors[c->major].coded.codes, c->all_rows, c->major_levels,
                            c->major_starts, c->order, call));
    c->rows = c->major_starts[c->major_levels];
    GS_TRY(new_indices(c, c->all_rows, &positions, call));
    GS_TRY(new_indices(c, c->rows, &c->major_codes, call));
    GS_TRY(new_indices(c, c->rows * c->minors, &c->minor_codes, call));
    if (c->rows < c->all_rows)
        memset(positions, -1, c->all_rows * sizeof *positions);
    GS_TRY(gs_for_ranges(c->major_levels, 1 + c->rows / c->major_levels, fill_positions,
                         &(filling){c, positions, NULL}, call));
    GS_TRY(gs_for_ranges(c->rows, c->minors, fill_minor_codes, c, call));

    c->row_levels = (gs_row_levels){.minors = c->minors, .first_minor = c->major_levels};
    GS_TRY(gs_share_indices(store, positions, c->all_rows, &c->positions, call));
    GS_TRY(gs_share_indices(store, c->major_codes, c->rows, &c->row_levels.major, call));
    GS_TRY(
        gs_share_indices(store, c->minor_codes, c->rows * c->minors, &c->row_levels.minor, call));
    return gs_segments_init(&c->major_segments, store->device, c->major_starts, c->major_levels,
                            call);
}

/* Makes the segments of a block that has `per_row` entries for each row of each level. */
static gs_status make_segments(gs_crossing *c, gs_block_name name, const uint32_t *starts,
                               size_t levels, size_t per_row, gs_call *call) {
    uint32_t *scaled;
    GS_TRY(new_indices(c, levels + 1, &scaled, call));
    for (size_t level = 0; level <= levels; level++)
        scaled[level] = starts[level] * (uint32_t)per_row;
    c->blocks[name].entries = scaled[levels];
    return gs_segments_init(&c->blocks[name].segments, c->store.device, scaled, levels, call);
}

static void fill_major_by_minor(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const filling *f = context;
    for (size_t i = first, minors = f->crossing->minors; i < end; i++)
        for (size_t k = 0; k < minors; k++)
            f->rows[i * minors + k] = (uint32_t)i;
}

static gs_status make_major_by_minor(gs_crossing *c, gs_call *call) {
    gs_level_block *block = &c->blocks[GS_MAJOR_BY_MINOR];
    GS_TRY(make_segments(c, GS_MAJOR_BY_MINOR, c->major_starts, c->major_levels, c->minors, call));
    block->columns = c->row_levels.minor;
    if (c->minors == 1)
        return GS_OK;
    filling f = {c, NULL, NULL};
    GS_TRY(new_indices(c, block->entries, &f.rows, call));
    GS_TRY(gs_for_ranges(c->rows, c->minors, fill_major_by_minor, &f, call));
    return gs_share_indices(&c->store, f.rows, block->entries, &block->rows, call);
}

/* At this point `minor_rows` holds indices into `minor_codes`. */
static void fill_minor_by_minor(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const filling *f = context;
    const gs_crossing *c = f->crossing;
    uint32_t minors = (uint32_t)c->minors;
    for (size_t i = first, entry = first * (minors - 1); i < end; i++) {
        uint32_t own = c->minor_rows[i], row = own / minors;
        for (uint32_t other = row * minors; other < (row + 1) * minors; other++)
            if (other != own) {
                f->rows[entry] = row;
                f->columns[entry++] = c->minor_codes[other];
            }
        c->minor_rows[i] = row;
    }
}

static gs_status make_minor_by_minor(gs_crossing *c, gs_call *call) {
    gs_level_block *block = &c->blocks[GS_MINOR_BY_MINOR];
    GS_TRY(
        make_segments(c, GS_MINOR_BY_MINOR, c->minor_starts, c->minor_levels, c->minors - 1, call));
    filling f = {c, NULL, NULL};
    GS_TRY(new_indices(c, block->entries, &f.rows, call));
    GS_TRY(new_indices(c, block->entries, &f.columns, call));
    GS_TRY(gs_for_ranges(c->rows * c->minors, c->minors, fill_minor_by_minor, &f, call));
    GS_TRY(gs_share_indices(&c->store, f.rows, block->entries, &block->rows, call));
    return gs_share_indices(&c->store, f.columns, block->entries, &block->columns, call);
}

static void fill_minor_by_major(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const filling *f = context;
    for (size_t i = first; i < end; i++)
        f->columns[i] = f->crossing->major_codes[f->rows[i]];
}

static gs_status make_minor_by_major(gs_crossing *c, gs_call *call) {
    gs_level_block *block = &c->blocks[GS_MINOR_BY_MAJOR];
    GS_TRY(make_segments(c, GS_MINOR_BY_MAJOR, c->minor_starts, c->minor_levels, 1, call));
    filling f = {c, c->minor_rows, NULL};
    GS_TRY(new_indices(c, block->entries, &f.columns, call));
    GS_TRY(gs_for_ranges(block->entries, 1, fill_minor_by_major, &f, call));
    GS_TRY(gs_share_indices(&c->store, f.rows, block->entries, &block->rows, call));
    return gs_share_indices(&c->store, f.columns, block->entries, &block->columns, call);
}

static gs_status make_blocks(gs_crossing *c, gs_call *call) {
    GS_TRY(new_indices(c, c->minor_levels + 1, &c->minor_starts, call));
    GS_TRY(new_indices(c, c->rows * c->minors, &c->minor_rows, call));
    GS_TRY(gs_sort_by_level((const int32_t *)c->minor_codes, c->rows * c->minors, c->minor_levels,
                            c->minor_starts, c->minor_rows, call));
    if (c->minors > 1)
        GS_TRY(make_minor_by_minor(c, call));
    GS_TRY(make_minor_by_major(c, call));
    return make_major_by_minor(c, call);
}

gs_status gs_crossing_init(gs_crossing *crossing, gs_device *device, const gs_coded *factors,
                           size_t factor_count, size_t rows, const uint8_t *skips, gs_call *call) {
    *crossing =
        (gs_crossing){.store = gs_store_on(device), .factor_count = factor_count, .all_rows = rows};
    GS_TRY(copy_factors(crossing, factors, skips, call));
    for (size_t k = 0; k < factor_count; k++)
        GS_TRY(find_finer_factor(crossing, k, skips, call));
    GS_TRY(number_levels(crossing, call));
    GS_TRY(sort_rows(crossing, call));
    return crossing->minors ? make_blocks(crossing, call) : GS_OK;
}

void gs_crossing_release(gs_crossing *crossing) {
    gs_segments_release(&crossing->major_segments);
    for (size_t name = 0; name < GS_BLOCKS; name++)
        gs_segments_release(&crossing->blocks[name].segments);
    gs_store_release(&crossing->store);
}

gs_status gs_sum_crossed_rows(const gs_crossing *crossing, const gs_row_matrix *x,
                              const gs_buffer *weights, const gs_buffer *minor_weights,
                              double *table, gs_call *call) {
    const gs_level_block *block = &crossing->blocks[GS_MINOR_BY_MAJOR];
    gs_segment_job job = {crossing->store.dtype, x->width, x->buffer, .factors = *weights};
    GS_TRY(gs_sum_segments_to_host(&crossing->major_segments, &job, table, call));
    if (crossing->minors == 0)
        return GS_OK;
    job.indices = block->rows;
    job.factors = *minor_weights;
    return gs_sum_segments_to_host(&block->segments, &job,
                                   table + crossing->major_levels * x->width, call);
}
