/* The rows are summed by pairs of levels. A factor's contrasts then spread each sum over the
 * columns in which that level has a part. */
#include "models/glmm/border.h"

/* Where a list's tiles are written. A NULL array is left out. */
typedef struct {
    uint32_t *row_levels, *column_levels;
    const double *sums;
    double *entries;
} expansion;

/* Returns the number of tiles of list k. */
static size_t expand(const gs_border *b, size_t k, expansion out) {
    const gs_fixed *f = b->fixed;
    const gs_contrasts *contrasts = &f->model->design.terms->by_level;
    const gs_cells *cells = &b->cells[k];
    size_t first_level = f->factors[k / f->z->group_count].term->first_level;
    size_t size = f->z->groups[k % f->z->group_count].size, tile = 0;
    for (size_t cell = 0; cell < cells->count; cell++) {
        size_t level = first_level + cells->minor_levels[cell];
        for (size_t at = contrasts->starts[level]; at < contrasts->starts[level + 1]; at++) {
            size_t place = f->sparse_places[contrasts->indices[at]];
            if (place == GS_NO_INDEX)
                continue;
            if (out.row_levels) {
                out.row_levels[tile] = (uint32_t)place;
                out.column_levels[tile] = cells->major_levels[cell];
            }
            for (size_t a = 0; out.entries && a < size; a++)
                out.entries[tile * size + a] = contrasts->weights[at] * out.sums[cell * size + a];
            tile++;
        }
    }
    return tile;
}

static gs_status make_list(gs_border *b, size_t k, gs_call *call) {
    const gs_grouping *z = b->fixed->z;
    const gs_group *group = &z->groups[k % z->group_count];
    gs_pairing pairing = {&group->factor, &b->fixed->factors[k / z->group_count].factor,
                          .rows = z->rows};
    GS_TRY(gs_pair_cells(&b->cells[k], &b->store, &pairing, call));
    expansion out = {0};
    size_t count = expand(b, k, out), first = z->entries + b->entries;
    b->entries += count * group->size;
    if (z->entries + b->entries > INT32_MAX)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "the fixed factors and the random effects meet in more than %d entries; "
                       "treatment contrasts need the fewest",
                       INT32_MAX);
    GS_TRY(gs_store_array(&b->store, count, sizeof(uint32_t), (void *)&out.row_levels, call));
    GS_TRY(gs_store_array(&b->store, count, sizeof(uint32_t), (void *)&out.column_levels, call));
    expand(b, k, out);
    b->lists[k] = (gs_tile_list){&b->group, group, count, first, out.row_levels, out.column_levels};
    return gs_poll(call);
}

gs_status gs_border_init(gs_border *border, const gs_fixed *fixed, gs_call *call) {
    const gs_grouping *z = fixed->z;
    size_t count = fixed->sparse ? fixed->factor_count * z->group_count : 0;
    *border = (gs_border){fixed, gs_store_on(z->store.device),
                          .group = {NULL, fixed->sparse, 1, z->effects, .square = z->squares}};
    border->lists = gs_arena_alloc(&border->store.arena, count, sizeof *border->lists);
    border->cells = gs_arena_alloc(&border->store.arena, count, sizeof *border->cells);
    GS_TRY(gs_arena_check(&border->store.arena, call));
    border->list_count = count;
    for (size_t k = 0; k < count; k++)
        GS_TRY(make_list(border, k, call));
    return GS_OK;
}

void gs_border_release(gs_border *border) {
    for (size_t k = 0; k < border->list_count; k++)
        gs_cells_release(&border->cells[k]);
    gs_store_release(&border->store);
}

static gs_status cross_list(gs_store *scratch, const gs_border *b, size_t k, gs_buffer weights,
                            double *entries, gs_call *call) {
    const gs_tile_list *list = &b->lists[k];
    const gs_row_factor *factor = &b->fixed->factors[k / b->fixed->z->group_count].factor;
    double *sums;
    GS_TRY(gs_store_array(scratch, b->cells[k].count * list->column_group->size, sizeof *sums,
                          (void *)&sums, call));
    GS_TRY(gs_sum_cells(&b->cells[k],
                        &(gs_cell_job){weights, factor->values, list->column_group->factor.values},
                        sums, call));
    expand(b, k, (expansion){.sums = sums, entries + list->first});
    return GS_OK;
}

gs_status gs_cross_border(const gs_border *border, gs_buffer weights, double *entries,
                          gs_call *call) {
    for (size_t k = 0; k < border->list_count; k++) {
        gs_store scratch = gs_store_on(border->store.device);
        gs_status status = cross_list(&scratch, border, k, weights, entries, call);
        gs_store_release(&scratch);
        GS_TRY(status);
    }
    return GS_OK;
}
