/* Interleaves weighted columns, on both back ends. */
#include "design/interleave.h"

#include <stdio.h>

#include "array/convert.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"
#include "kernels/common/launch.h"

enum { TASK_TILES = 64 };

/* Returns one column of a tile in float64: in place if it can, and otherwise in `scratch`. */
static const double *widen(const gs_buffer *buffer, gs_dtype dtype, size_t first, double *scratch) {
    if (dtype == GS_FLOAT64)
        return (const double *)buffer->handle + first;
    gs_convert(gs_run_from(gs_packed_run(buffer->handle, dtype), first), GS_TILE_ROWS, GS_FLOAT64,
               scratch);
    return scratch;
}

void gs_interleave_tile(const gs_weighted_columns *columns, size_t tile, double *rows,
                        size_t step) {
    const gs_tiled_matrix *x = &columns->x;
    double ones[GS_TILE_ROWS], wide_weights[GS_TILE_ROWS], wide_column[GS_TILE_ROWS];
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        ones[i] = 1;
    const double *weights = columns->weights.handle
                                ? widen(&columns->weights, gs_compute_dtype(x->storage),
                                        tile * GS_TILE_ROWS, wide_weights)
                                : ones;
    for (size_t j = 0; j < columns->count; j++) {
        size_t column = columns->first + j;
        const double *values =
            column ? widen(&x->buffer, x->storage, (tile * x->columns + column - 1) * GS_TILE_ROWS,
                           wide_column)
                   : ones;
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            rows[i * step + j] = weights[i] * values[i] * (columns->is_squared ? values[i] : 1);
    }
}

typedef struct {
    const gs_weighted_columns *columns;
    char *rows;
} interleaving;

static void interleave_step(void *context, size_t tile, size_t worker) {
    (void)worker;
    const interleaving *job = context;
    gs_dtype compute = gs_compute_dtype(job->columns->x.storage);
    size_t count = job->columns->count * GS_TILE_ROWS;
    void *target = job->rows + tile * count * gs_dtypes[compute].size;
    double wide[GS_INTERLEAVED_COLUMNS * GS_TILE_ROWS];
    gs_interleave_tile(job->columns, tile, compute == GS_FLOAT64 ? target : wide,
                       job->columns->count);
    if (compute != GS_FLOAT64)
        gs_convert(gs_packed_run(wide, GS_FLOAT64), count, compute, target);
}

gs_status gs_interleave(const gs_weighted_columns *columns, gs_device *device, gs_buffer *rows,
                        gs_call *call) {
    const gs_tiled_matrix *x = &columns->x;
    gs_dtype compute = gs_compute_dtype(x->storage);
    size_t count = x->tiles * GS_TILE_ROWS * columns->count;
    GS_TRY(gs_buffer_allocate(rows, device, count * gs_dtypes[compute].size, call));
    if (!device->opencl)
        return gs_parallel_steps(x->tiles, TASK_TILES, interleave_step,
                                 &(interleaving){columns, rows->handle}, call);

    char options[48];
    snprintf(options, sizeof options, "-DGS_SINGLE=%d -DGS_HALF=%d", compute == GS_FLOAT32,
             x->storage == GS_FLOAT16);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(device, "interleave", options, &kernel, call));
    const gs_cl_argument arguments[] = {
        GS_CL_BUFFER(&x->buffer),   GS_CL_UINT(x->columns),     GS_CL_BUFFER(&columns->weights),
        GS_CL_UINT(columns->first), GS_CL_UINT(columns->count), GS_CL_UINT(columns->is_squared),
        GS_CL_ULONG(count),         GS_CL_BUFFER(rows)};
    return gs_cl_launch(kernel, gs_divide_up(count, GS_GROUP_SIZE), arguments, GS_COUNT(arguments),
                        call);
}
