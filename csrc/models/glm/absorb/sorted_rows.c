/* Visits each row chunk once, and scatters its buffers into the sorted order. */
#include "models/glm/absorb/sorted_rows.h"

#include <string.h>

#include "kernels/absorb/pass.h"
#include "models/glm/passes/passes.h"
#include "models/glm/visit.h"

enum { TERM_BATCH = 16 }; /* the columns of terms that are made dense at a time */

/* `columns` is NULL, or has each source column's place in the target. */
static gs_status scatter(gs_store *scratch, gs_scatter_job job, const size_t *columns,
                         gs_call *call) {
    if (columns) {
        uint32_t *places = gs_arena_alloc(&scratch->arena, job.source.columns, sizeof *places);
        GS_TRY(gs_arena_check(&scratch->arena, call));
        for (size_t j = 0; j < job.source.columns; j++)
            places[j] = (uint32_t)columns[j];
        GS_TRY(gs_share_indices(scratch, places, job.source.columns, &job.columns, call));
    }
    return gs_scatter_tiles(scratch, &job, call);
}

static gs_status scatter_term(gs_store *scratch, const gs_glm_design *design, const gs_term *term,
                              gs_scatter_job job, double *blocks, gs_call *call) {
    size_t block_size = design->columns + 1;
    for (size_t first = 0; first < term->column_count; first += TERM_BATCH) {
        size_t count = gs_min(TERM_BATCH, term->column_count - first);
        memset(blocks, 0, count * block_size * sizeof *blocks);
        for (size_t k = 0; k < count; k++)
            blocks[k * block_size + 1 + term->columns[first + k]] = 1;
        job.source = (gs_tiled_matrix){design->compute, count, .tiles = design->tiles};
        gs_status status =
            gs_glm_device_products(design, count, blocks, false, &job.source.buffer, call);
        if (status == GS_OK)
            status = scatter(scratch, job, term->columns + first, call);
        gs_buffer_release(&job.source.buffer);
        GS_TRY(status);
    }
    return GS_OK;
}

static gs_status scatter_chunk(gs_store *scratch, const gs_sorted_rows *rows,
                               const gs_glm_design *design, size_t first, gs_call *call) {
    const gs_terms *terms = design->terms;
    gs_scatter_job job = {gs_glm_x(design), first, design->rows, rows->crossing.positions,
                          .target = rows->x};
    GS_TRY(scatter(scratch, job, terms ? terms->dense_columns : NULL, call));
    double *blocks =
        gs_arena_doubles(&scratch->arena, terms ? TERM_BATCH * (design->columns + 1) : 0);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (size_t k = 0; terms && k < terms->count; k++)
        GS_TRY(scatter_term(scratch, design, &terms->terms[k], job, blocks, call));

    const gs_buffer sources[] = {design->y, design->trials, design->weights, design->offset};
    const gs_buffer targets[] = {rows->y, rows->trials, rows->weights, rows->offset};
    for (size_t k = 0; k < GS_COUNT(sources); k++) {
        job.source = (gs_tiled_matrix){design->compute, 1, design->tiles, sources[k]};
        job.target = (gs_row_matrix){targets[k], rows->x.rows, 1};
        if (targets[k].handle)
            GS_TRY(gs_scatter_tiles(scratch, &job, call));
    }
    return GS_OK;
}

static gs_status visit_chunk(void *rows, const gs_glm *chunk, size_t first, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(chunk->design.device, scatter_chunk, rows, &chunk->design, first, call);
}

static gs_status allocate_x(gs_sorted_rows *rows, gs_call *call) {
    gs_row_matrix *x = &rows->x;
    size_t count = gs_size_product(x->rows, x->width);
    gs_status status = gs_store_reals(&rows->store, count, &x->buffer, call);
    if (status != GS_ERROR_MEMORY)
        return status;
    return GS_FAIL(call, GS_ERROR_MEMORY,
                   "absorbing needs a dense copy of all %zu columns in one buffer, which takes "
                   "%.3g GB and does not fit on %s. Absorb any factor of many levels too, or use "
                   "a device with more memory",
                   x->width, (double)count * (double)gs_dtypes[rows->store.dtype].size / 1e9,
                   rows->store.device->spec);
}

static gs_status allocate(gs_sorted_rows *rows, const gs_glm *model, gs_call *call) {
    const gs_row_data *data = &model->row_data;
    const gs_family *family = model->design.family;
    bool has_aux = gs_has_cutpoints(family) || gs_has_aux_in_deviance(family);
    const struct {
        gs_buffer *buffer;
        size_t width;
    } vectors[] = {{&rows->y, 1},
                   {&rows->trials, data->values[GS_DATA_TRIALS] != NULL},
                   {&rows->weights, data->scaled_weights != NULL},
                   {&rows->offset, data->total_offset != NULL},
                   {&rows->frequencies, data->values[GS_DATA_FREQUENCIES] != NULL},
                   {&rows->scores, 1},
                   {&rows->aux_terms, has_aux ? GS_AUX_TERMS : 0}};
    GS_TRY(allocate_x(rows, call));
    for (size_t k = 0; k < GS_COUNT(vectors); k++)
        GS_TRY(
            gs_store_reals(&rows->store, rows->x.rows * vectors[k].width, vectors[k].buffer, call));
    return gs_segments_init(&rows->all_rows, rows->store.device,
                            (uint32_t[]){0, (uint32_t)rows->x.rows}, 1, call);
}

gs_status gs_group_rows(const gs_sorted_rows *rows, gs_buffer codes, size_t levels, gs_store *store,
                        gs_segments *segments, gs_buffer *indices, gs_call *call) {
    gs_buffer sorted_codes;
    uint32_t *starts;
    GS_TRY(gs_pick_indices(store, codes, rows->crossing.order, rows->x.rows, &sorted_codes, call));
    GS_TRY(gs_sort_codes(store, sorted_codes, rows->x.rows, levels, &starts, indices, call));
    return gs_segments_init(segments, store->device, starts, levels, call);
}

static gs_status convert_classes(void *y, void *piece, size_t offset, size_t bytes, gs_call *call) {
    (void)call;
    gs_convert(gs_packed_run((double *)y + offset / sizeof(int32_t), GS_FLOAT64),
               bytes / sizeof(int32_t), GS_INT32, piece);
    return GS_OK;
}

/* The cutpoints' columns are 0 until the first pass. */
static gs_status prepare_cutpoints(gs_sorted_rows *rows, const gs_glm *model, gs_call *call) {
    gs_buffer classes;
    gs_stream stream = {0, model->design.rows * sizeof(int32_t), sizeof(int32_t), convert_classes,
                        model->row_data.values[GS_DATA_Y]};
    GS_TRY(gs_store_indices(&rows->store, model->design.rows, &classes, call));
    GS_TRY(gs_buffer_produce(&classes, &stream, call));
    GS_TRY(gs_group_rows(rows, classes, gs_glm_classes(&model->design), &rows->store,
                         &rows->classes, &rows->class_rows, call));
    return gs_clear_reals(&rows->store, rows->x.buffer, 0, rows->x.rows * rows->x.width, call);
}

static gs_status sort_frequencies(gs_store *scratch, const gs_sorted_rows *rows,
                                  const double *frequencies, gs_call *call) {
    gs_gather_job job = {.indices = rows->crossing.order,
                         .target = {rows->frequencies, rows->x.rows, 1}};
    GS_TRY(gs_share_reals(scratch, frequencies, rows->crossing.all_rows, &job.source, call));
    return gs_gather_rows(scratch, &job, call);
}

gs_status gs_sort_rows(gs_sorted_rows *rows, const gs_glm *model, const gs_coded *factors,
                       size_t factor_count, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t cutpoints = gs_glm_cutpoint_count(design);
    *rows = (gs_sorted_rows){.store = gs_store_on(design->device), .slopes = design->columns};
    GS_TRY(gs_crossing_init(&rows->crossing, design->device, factors, factor_count, design->rows,
                            model->row_data.row_flags, call));
    rows->x.rows = rows->crossing.rows;
    rows->x.width = design->columns + gs_max(cutpoints, 1) - 1;
    GS_TRY(allocate(rows, model, call));
    if (cutpoints)
        GS_TRY(prepare_cutpoints(rows, model, call));
    GS_TRY(gs_glm_visit(model, visit_chunk, rows, call));
    if (!rows->frequencies.handle)
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(design->device, sort_frequencies, rows,
                           model->row_data.values[GS_DATA_FREQUENCIES], call);
}

void gs_sorted_rows_release(gs_sorted_rows *rows) {
    gs_segments_release(&rows->all_rows);
    gs_segments_release(&rows->classes);
    gs_store_release(&rows->store);
    gs_crossing_release(&rows->crossing);
}
