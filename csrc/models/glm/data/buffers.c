/* Allocates a design's buffers, and converts the row data to the device's type and layout. */
#include "models/glm/data/buffers.h"

#include "backend/cpu/threads.h"

gs_status gs_design_allocate(gs_glm_design *design, const gs_row_data *row_data, gs_call *call) {
    size_t bytes = gs_size_product(design->tiles, gs_glm_tile_bytes(design));
    GS_TRY(gs_buffer_allocate(&design->x, design->device, bytes, call));
    GS_TRY(gs_glm_allocate_rows(design, 1, &design->y, call));
    if (row_data->values[GS_DATA_TRIALS])
        GS_TRY(gs_glm_allocate_rows(design, 1, &design->trials, call));
    if (row_data->scaled_weights)
        GS_TRY(gs_glm_allocate_rows(design, 1, &design->weights, call));
    if (row_data->folds)
        GS_TRY(gs_glm_allocate_rows(design, 1, &design->folds, call));
    return row_data->total_offset
               ? gs_glm_allocate_rows(design, design->predictors, &design->offset, call)
               : GS_OK;
}

void gs_design_release(gs_glm_design *design) {
    gs_buffer_release(&design->x);
    gs_buffer_release(&design->y);
    gs_buffer_release(&design->trials);
    gs_buffer_release(&design->weights);
    gs_buffer_release(&design->offset);
    gs_buffer_release(&design->folds);
}

/* The source has `width` values for each row, side by side. On the device they lie in runs: a run
 * is one of those values for all the rows of a tile. */
typedef struct {
    gs_dtype compute;
    const double *values;
    const uint8_t *row_flags;
    size_t width;
    double centre, inverse_scale;
    char *piece;
    size_t first_run; /* the first run in `piece` */
} packing;

enum { TASK_RUNS = 512 };

static size_t run_bytes(gs_dtype compute) {
    return GS_TILE_ROWS * gs_dtypes[compute].size;
}

static void pack_run(void *context, size_t step, size_t worker) {
    (void)worker;
    const packing *p = context;
    size_t run = p->first_run + step;
    const double *source = p->values + run / p->width * GS_TILE_ROWS * p->width + run % p->width;
    double values[GS_TILE_ROWS];
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        values[i] = (source[i * p->width] - p->centre) * p->inverse_scale;
    for (size_t i = 0; p->row_flags && i < GS_TILE_ROWS; i++)
        values[i] = p->row_flags[run / p->width * GS_TILE_ROWS + i] ? 0 : values[i];
    gs_convert(gs_packed_run(values, GS_FLOAT64), GS_TILE_ROWS, p->compute,
               p->piece + step * run_bytes(p->compute));
}

static gs_status pack_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    packing *p = context;
    p->piece = piece;
    p->first_run = offset / run_bytes(p->compute);
    return gs_parallel_steps(bytes / run_bytes(p->compute), TASK_RUNS, pack_run, p, call);
}

/* Stores (value - centre) / scale, and 0 for an inactive row. Does nothing if `values` is NULL. */
static gs_status pack_values(const gs_glm_design *design, const gs_row_data *row_data,
                             const double *values, size_t width, double centre, double scale,
                             gs_buffer *buffer, gs_call *call) {
    packing p = {design->compute, values, row_data->row_flags, width, centre, 1 / scale, NULL, 0};
    size_t tile_bytes = width * run_bytes(design->compute);
    gs_stream stream = {0, values ? design->tiles * tile_bytes : 0, tile_bytes, pack_piece, &p};
    return gs_buffer_produce(buffer, &stream, call);
}

gs_status gs_pack_offset(gs_glm_design *design, const gs_row_data *row_data, gs_call *call) {
    return pack_values(design, row_data, row_data->total_offset, design->predictors,
                       design->offset_centre, design->y_scale, &design->offset, call);
}

gs_status gs_pack_folds(gs_glm_design *design, const gs_row_data *row_data, gs_call *call) {
    return pack_values(design, row_data, row_data->folds, 1, 0, 1, &design->folds, call);
}

gs_status gs_pack_row_data(gs_glm_design *design, const gs_row_data *row_data, gs_call *call) {
    GS_TRY(pack_values(design, row_data, row_data->values[GS_DATA_Y], 1, design->y_centre,
                       design->y_scale, &design->y, call));
    GS_TRY(pack_values(design, row_data, row_data->values[GS_DATA_TRIALS], 1, 0, 1, &design->trials,
                       call));
    GS_TRY(
        pack_values(design, row_data, row_data->scaled_weights, 1, 0, 1, &design->weights, call));
    GS_TRY(gs_pack_folds(design, row_data, call));
    return gs_pack_offset(design, row_data, call);
}
