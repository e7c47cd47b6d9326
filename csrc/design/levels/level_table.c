/* Each function does nothing more than it must for a table of zeros. */
#include "design/levels/level_table.h"

#include <string.h>

void gs_level_table_release(gs_level_table *table) {
    gs_segments_release(&table->all_rows);
    gs_store_release(&table->store);
}

static bool is_zero(const gs_level_table *table) {
    return !table->matrix.buffer.handle;
}

gs_status gs_add_to_table(gs_level_table *table, const gs_store *store, const gs_row_matrix *other,
                          gs_call *call) {
    gs_gather_job job = {other->buffer, .combination = is_zero(table) ? GS_SET_ROWS : GS_ADD_ROWS};
    if (is_zero(table)) {
        *table =
            (gs_level_table){{{0}, other->rows, other->width}, {0}, gs_store_on(store->device)};
        GS_TRY(gs_segments_init(&table->all_rows, store->device,
                                (uint32_t[]){0, (uint32_t)other->rows}, 1, call));
        GS_TRY(
            gs_store_reals(&table->store, other->rows * other->width, &table->matrix.buffer, call));
    }
    job.target = table->matrix;
    return gs_gather_rows(store, &job, call);
}

gs_status gs_add_table_product(const gs_level_table *table, size_t count,
                               const double *coefficients, double factor, double *sums,
                               gs_call *call) {
    if (is_zero(table))
        return GS_OK;
    gs_arena arena = {0};
    double *vector = gs_arena_doubles(&arena, table->matrix.width);
    GS_TRY(gs_arena_check(&arena, call));
    for (size_t j = 0; j < count; j++)
        vector[j] = factor * coefficients[j];
    gs_status status = gs_add_row_dots(&table->store, &table->matrix, vector, sums, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status find_dots(gs_store *scratch, const gs_level_table *table, const double *vector,
                           double *dots, gs_call *call) {
    gs_segment_job job = {scratch->dtype, table->matrix.width, .source = table->matrix.buffer};
    GS_TRY(gs_share_reals(scratch, vector, table->matrix.rows, &job.factors, call));
    return gs_sum_segments_to_host(&table->all_rows, &job, dots, call);
}

gs_status gs_table_dots(const gs_level_table *table, size_t width, const double *vector,
                        double *dots, gs_call *call) {
    memset(dots, 0, width * sizeof *dots);
    if (is_zero(table))
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(table->store.device, find_dots, table, vector, dots, call);
}

gs_status gs_transform_table(const gs_level_table *table, const double *l, gs_call *call) {
    return is_zero(table) ? GS_OK : gs_transform_rows(&table->store, &table->matrix, l, call);
}
