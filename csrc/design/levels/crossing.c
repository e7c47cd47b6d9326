/* Finds the redundant factors, sorts the rows, and builds the pattern of Z'WZ. */
#include "design/levels/crossing.h"

/* Whether factor `a` has more levels than `b`, or as many and an earlier place. */
static bool outranks(const gs_crossing *c, size_t a, size_t b) {
    size_t a_levels = c->factors[a].levels, b_levels = c->factors[b].levels;
    return a_levels > b_levels || (a_levels == b_levels && a < b);
}

static gs_status upload_factors(gs_crossing *c, const gs_coded *factors, const uint8_t *skips,
                                gs_call *call) {
    c->factors = gs_arena_alloc(&c->store.arena, c->factor_count, sizeof *c->factors);
    GS_TRY(gs_arena_check(&c->store.arena, call));
    for (size_t k = 0; k < c->factor_count; k++) {
        GS_TRY(
            gs_upload_codes(&c->store, factors[k], c->all_rows, skips, &c->factors[k].codes, call));
        c->factors[k].levels = factors[k].levels;
        c->major = outranks(c, k, c->major) ? k : c->major;
    }
    return GS_OK;
}

/* It reads the caller's codes again, so it checks what it keeps of them. */
static gs_status find_finer_factor(gs_crossing *c, const gs_coded *factors, size_t coarse,
                                   const uint8_t *skips, gs_call *call) {
    gs_crossed_factor *factor = &c->factors[coarse];
    int32_t *parents =
        gs_arena_alloc_raw(&c->store.arena, c->factors[c->major].levels, sizeof *parents);
    GS_TRY(gs_arena_check(&c->store.arena, call));
    for (size_t k = 0; k < c->factor_count && !factor->parents; k++) {
        bool is_nested = false;
        if (outranks(c, k, coarse))
            GS_TRY(gs_find_parents(factors[k], factors[coarse].codes, c->all_rows, skips, parents,
                                   &is_nested, call));
        factor->finer = k;
        factor->parents = is_nested ? parents : NULL;
    }
    for (size_t level = 0; factor->parents && level < c->factors[factor->finer].levels; level++)
        if (parents[level] >= (int64_t)factor->levels)
            return gs_fail_on_code(call);
    return GS_OK;
}

static bool is_minor(const gs_crossing *c, size_t k) {
    return k != c->major && !c->factors[k].parents;
}

static gs_status number_levels(gs_crossing *c, gs_call *call) {
    c->levels = c->major_levels = c->factors[c->major].levels;
    for (size_t k = 0; k < c->factor_count; k++)
        if (is_minor(c, k)) {
            c->factors[k].first = c->levels;
            c->levels += c->factors[k].levels;
            c->minors++;
        }
    c->minor_levels = c->levels - c->major_levels;
    c->all_levels = c->levels;
    for (size_t k = 0; k < c->factor_count; k++)
        if (c->factors[k].parents) {
            c->factors[k].first = c->all_levels;
            c->all_levels += c->factors[k].levels;
        }
    size_t entries = gs_size_product(c->all_rows, gs_max(c->minors * (c->minors - 1), 1));
    if (c->all_levels > INT32_MAX || entries >= UINT32_MAX)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "%zu rows and %zu levels are too many for %zu absorbed factors; keep the "
                       "smallest factors as ordinary terms",
                       c->all_rows, c->all_levels, c->factor_count);
    return GS_OK;
}

static gs_status sort_rows(gs_crossing *c, gs_call *call) {
    gs_store *store = &c->store;
    gs_buffer major_codes = c->factors[c->major].codes;
    GS_TRY(gs_sort_codes(store, major_codes, c->all_rows, c->major_levels, &c->major_starts,
                         &c->order, call));
    c->rows = c->major_starts[c->major_levels];
    gs_index_job job = {{.kind = GS_INVERT_INDEX}, .indices = c->order, .count = c->all_rows};
    GS_TRY(gs_map_indices(store, &job, &c->positions, call));

    c->row_levels = (gs_row_levels){.minors = c->minors, .first_minor = c->major_levels};
    GS_TRY(gs_pick_indices(store, major_codes, c->order, c->rows, &c->row_levels.major, call));
    GS_TRY(gs_store_indices(store, c->rows * c->minors, &c->row_levels.minor, call));
    job = (gs_index_job){{GS_PICK_INDEX, .step = (uint32_t)c->minors}, {0}, c->order, c->rows};
    for (size_t k = 0; k < c->factor_count; k++)
        if (is_minor(c, k)) {
            job.source = c->factors[k].codes;
            job.map.shift = (uint32_t)(c->factors[k].first - c->major_levels);
            GS_TRY(gs_map_indices(store, &job, &c->row_levels.minor, call));
            job.map.first++;
        }
    return gs_segments_init(&c->major_segments, store->device, c->major_starts, c->major_levels,
                            call);
}

/* Makes the segments of a block that has `per_row` entries for each row of each level. */
static gs_status make_segments(gs_crossing *c, gs_block_name name, const uint32_t *starts,
                               size_t levels, size_t per_row, gs_call *call) {
    if (per_row > 1) {
        uint32_t *scaled = gs_arena_alloc_raw(&c->store.arena, levels + 1, sizeof *scaled);
        GS_TRY(gs_arena_check(&c->store.arena, call));
        for (size_t level = 0; level <= levels; level++)
            scaled[level] = starts[level] * (uint32_t)per_row;
        starts = scaled;
    }
    c->blocks[name].entries = starts[levels];
    return gs_segments_init(&c->blocks[name].segments, c->store.device, starts, levels, call);
}

/* Turns indices into the rows' minor codes into rows, in place. An empty buffer stands for all the
 * indices in order. */
static gs_status to_rows(gs_crossing *c, size_t count, gs_buffer *indices, gs_call *call) {
    gs_index_job job = {
        {GS_DIVIDE_INDEX, .size = (uint32_t)c->minors}, .indices = *indices, .count = count};
    return c->minors > 1 ? gs_map_indices(&c->store, &job, indices, call) : GS_OK;
}

static gs_status make_minor_by_minor(gs_crossing *c, gs_buffer sorted_codes, gs_call *call) {
    gs_level_block *block = &c->blocks[GS_MINOR_BY_MINOR];
    GS_TRY(
        make_segments(c, GS_MINOR_BY_MINOR, c->minor_starts, c->minor_levels, c->minors - 1, call));
    gs_index_job job = {
        {GS_OTHER_INDICES, .size = (uint32_t)c->minors}, {0}, sorted_codes, block->entries};
    GS_TRY(gs_map_indices(&c->store, &job, &block->rows, call));
    GS_TRY(gs_pick_indices(&c->store, c->row_levels.minor, block->rows, block->entries,
                           &block->columns, call));
    return to_rows(c, block->entries, &block->rows, call);
}

static gs_status make_blocks(gs_crossing *c, gs_call *call) {
    size_t entries = c->rows * c->minors;
    gs_level_block *block = &c->blocks[GS_MINOR_BY_MAJOR];
    GS_TRY(gs_sort_codes(&c->store, c->row_levels.minor, entries, c->minor_levels, &c->minor_starts,
                         &block->rows, call));
    if (c->minors > 1)
        GS_TRY(make_minor_by_minor(c, block->rows, call));
    GS_TRY(to_rows(c, entries, &block->rows, call));
    GS_TRY(gs_pick_indices(&c->store, c->row_levels.major, block->rows, entries, &block->columns,
                           call));
    GS_TRY(make_segments(c, GS_MINOR_BY_MAJOR, c->minor_starts, c->minor_levels, 1, call));

    block = &c->blocks[GS_MAJOR_BY_MINOR];
    block->columns = c->row_levels.minor;
    GS_TRY(to_rows(c, entries, &block->rows, call));
    return make_segments(c, GS_MAJOR_BY_MINOR, c->major_starts, c->major_levels, c->minors, call);
}

gs_status gs_crossing_init(gs_crossing *crossing, gs_device *device, const gs_coded *factors,
                           size_t factor_count, size_t rows, const uint8_t *skips, gs_call *call) {
    *crossing =
        (gs_crossing){.store = gs_store_on(device), .factor_count = factor_count, .all_rows = rows};
    GS_TRY(upload_factors(crossing, factors, skips, call));
    for (size_t k = 0; k < factor_count; k++)
        GS_TRY(find_finer_factor(crossing, factors, k, skips, call));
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

gs_status gs_sum_crossed_rows(const gs_crossing *crossing, gs_buffer values, double *table,
                              gs_call *call) {
    const gs_level_block *block = &crossing->blocks[GS_MINOR_BY_MAJOR];
    gs_segment_job job = {crossing->store.dtype, 1, .source = values};
    GS_TRY(gs_sum_segments_to_host(&crossing->major_segments, &job, table, call));
    job.indices = block->rows;
    return crossing->minors ? gs_sum_segments_to_host(&block->segments, &job,
                                                      table + crossing->major_levels, call)
                            : GS_OK;
}
