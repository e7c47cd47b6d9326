/* Each operation of row_matrix.h has its CPU task beside the launch of its kernel. The CPU's real
 * type is always double. */
#include "design/levels/row_matrix.h"

#include <stdio.h>
#include <string.h>

#include "array/convert.h"
#include "backend/cpu/ranges.h"
#include "backend/cpu/simd.h"
#include "backend/opencl/totals.h"

GS_SIMD_VARIANTS(gs_row_loops, gs_row_loops);

gs_status gs_find_real_kernel(const gs_store *store, const char *name, const char *options,
                              const gs_cl_kernel **kernel, gs_call *call) {
    char all_options[256];
    snprintf(all_options, sizeof all_options, "-DGS_SINGLE=%d %s", store->dtype == GS_FLOAT32,
             options);
    return gs_cl_find_kernel(store->device, name, all_options, kernel, call);
}

static gs_status launch(const gs_store *store, const char *name, size_t items,
                        const gs_cl_argument *arguments, size_t argument_count, gs_call *call) {
    const gs_cl_kernel *kernel;
    if (items == 0)
        return GS_OK;
    GS_TRY(gs_find_real_kernel(store, name, "", &kernel, call));
    return gs_cl_launch(kernel, gs_divide_up(items, GS_GROUP_SIZE), arguments, argument_count,
                        call);
}

enum { SCATTERED_COLUMNS = 32, ROWS_AHEAD = 16 };

static void scatter_tile(const gs_scatter_job *job, size_t top, size_t left, size_t count) {
    const uint32_t *positions = (const uint32_t *)job->positions.handle + job->first_row;
    const uint32_t *columns = job->columns.handle;
    const gs_tiled_matrix *source = &job->source;
    double converted[SCATTERED_COLUMNS * GS_TILE_ROWS], *target = job->target.buffer.handle;
    gs_run run = gs_run_from(gs_packed_run(source->buffer.handle, source->storage),
                             top * source->columns + left * GS_TILE_ROWS);
    const double *values = source->storage == GS_FLOAT64 ? (const double *)run.data : converted;
    if (values == converted)
        gs_convert(run, count * GS_TILE_ROWS, GS_FLOAT64, converted);
    size_t width = job->target.width, rows = job->rows;
    for (size_t i = top; i < gs_min(top + GS_TILE_ROWS, rows); i++) {
        uint32_t later = positions[gs_min(i + ROWS_AHEAD, rows - 1)];
        if (later < job->target.rows) {
            __builtin_prefetch(target + later * width + left, 1);
            __builtin_prefetch(target + later * width + left + count - 1, 1);
        }
        if (positions[i] >= job->target.rows)
            continue;
        double *row = target + positions[i] * width;
        for (size_t j = 0; j < count; j++)
            row[columns ? columns[left + j] : left + j] = values[j * GS_TILE_ROWS + i - top];
    }
}

static void scatter_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const gs_scatter_job *job = context;
    for (size_t top = first; top < end; top += GS_TILE_ROWS)
        for (size_t left = 0; left < job->source.columns; left += SCATTERED_COLUMNS)
            scatter_tile(job, top, left, gs_min(SCATTERED_COLUMNS, job->source.columns - left));
}

gs_status gs_scatter_tiles(const gs_store *store, const gs_scatter_job *job, gs_call *call) {
    if (!store->device->opencl)
        return gs_for_ranges(job->rows, job->source.columns, scatter_range, job, call);
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&job->source.buffer),
                                        GS_CL_UINT(gs_dtypes[job->source.storage].size),
                                        GS_CL_UINT(job->source.columns),
                                        GS_CL_ULONG(job->first_row),
                                        GS_CL_ULONG(job->rows),
                                        GS_CL_BUFFER(&job->positions),
                                        GS_CL_BUFFER(&job->columns),
                                        GS_CL_BUFFER(&job->target.buffer),
                                        GS_CL_UINT(job->target.rows),
                                        GS_CL_UINT(job->target.width)};
    return launch(store, "scatter_tiles", job->rows * job->source.columns, arguments,
                  GS_COUNT(arguments), call);
}

static void gather_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const gs_gather_job *job = context;
    const double *source = job->source.handle, *scales = job->scales.handle;
    const uint32_t *indices = job->indices.handle;
    double *target = job->target.buffer.handle;
    size_t width = job->target.width;
    uint32_t combination = job->combination;
    bool only_picks = width == 1 && indices && !scales && combination == GS_SET_ROWS;
    for (size_t i = first; only_picks && i < end; i++)
        target[i] = source[indices[i]];
    for (size_t i = first; !only_picks && i < end; i++) {
        const double *row = source + (indices ? indices[i] : i) * width;
        double scale = scales ? scales[i] : 1;
        for (size_t j = 0; j < width; j++)
            gs_combine_value(combination, target + i * width + j, scale * row[j]);
    }
}

gs_status gs_gather_rows(const gs_store *store, const gs_gather_job *job, gs_call *call) {
    const gs_row_matrix *target = &job->target;
    if (!store->device->opencl)
        return gs_for_ranges(target->rows, target->width, gather_range, job, call);
    const gs_cl_argument arguments[] = {
        GS_CL_BUFFER(&job->source), GS_CL_UINT(job->has_totals),   GS_CL_BUFFER(&job->indices),
        GS_CL_BUFFER(&job->scales), GS_CL_BUFFER(&target->buffer), GS_CL_ULONG(target->rows),
        GS_CL_UINT(target->width),  GS_CL_UINT(job->combination)};
    return launch(store, "gather_rows", target->rows * target->width, arguments,
                  GS_COUNT(arguments), call);
}

typedef struct {
    const gs_row_matrix *matrix;
    const gs_row_levels *levels;
    const void *values; /* a table, a vector, a triangle or the weights */
    double *sums;
} row_task;

static void subtract_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const row_task *t = context;
    GS_SIMD_CHOOSE(gs_row_loops, GS_COMPUTE_DOUBLE)
        ->subtract(t->matrix, t->levels, t->values, first, end);
}

gs_status gs_subtract_levels(const gs_store *store, const gs_row_matrix *matrix,
                             const gs_row_levels *levels, const gs_buffer *table, gs_call *call) {
    if (!store->device->opencl)
        return gs_for_ranges(matrix->rows, matrix->width, subtract_range,
                             &(row_task){matrix, levels, .values = table->handle}, call);
    const gs_cl_argument arguments[] = {
        GS_CL_BUFFER(&matrix->buffer),   GS_CL_ULONG(matrix->rows),    GS_CL_UINT(matrix->width),
        GS_CL_BUFFER(&levels->major),    GS_CL_BUFFER(&levels->minor), GS_CL_UINT(levels->minors),
        GS_CL_UINT(levels->first_minor), GS_CL_BUFFER(table)};
    return launch(store, "subtract_levels", matrix->rows * matrix->width, arguments,
                  GS_COUNT(arguments), call);
}

static void dot_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const row_task *t = context;
    const double *values = t->matrix->buffer.handle;
    size_t width = t->matrix->width;
    for (size_t i = first; i < end; i++)
        t->sums[i] += gs_dot_row(values + i * width, t->values, (uint32_t)width);
}

static gs_status add_floats(void *sums, void *piece, size_t offset, size_t bytes, gs_call *call) {
    (void)call;
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((double *)sums)[offset / sizeof(float) + i] += ((const float *)piece)[i];
    return GS_OK;
}

static gs_status add_doubles(void *sums, void *piece, size_t offset, size_t bytes, gs_call *call) {
    (void)call;
    for (size_t i = 0; i < bytes / sizeof(double); i++)
        ((double *)sums)[offset / sizeof(double) + i] += ((const double *)piece)[i];
    return GS_OK;
}

static gs_status launch_dots(gs_store *scratch, const gs_row_matrix *matrix, const double *values,
                             gs_buffer products, gs_call *call) {
    gs_buffer vector;
    GS_TRY(gs_share_reals(scratch, values, matrix->width, &vector, call));
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&matrix->buffer), GS_CL_ULONG(matrix->rows),
                                        GS_CL_UINT(matrix->width), GS_CL_BUFFER(&vector),
                                        GS_CL_BUFFER(&products)};
    return launch(scratch, "dot_rows", matrix->rows, arguments, GS_COUNT(arguments), call);
}

static void set_dot_range(const void *context, size_t first, size_t end, double *sums) {
    memset(((const row_task *)context)->sums + first, 0, (end - first) * sizeof *sums);
    dot_range(context, first, end, sums);
}

gs_status gs_row_dots(const gs_store *store, const gs_row_matrix *matrix, const double *vector,
                      gs_buffer products, gs_call *call) {
    if (!store->device->opencl)
        return gs_for_ranges(matrix->rows, matrix->width, set_dot_range,
                             &(row_task){matrix, NULL, vector, products.handle}, call);
    GS_RETURN_WITH_SCRATCH(store->device, launch_dots, matrix, vector, products, call);
}

static gs_status add_device_dots(gs_store *scratch, const row_task *t, gs_call *call) {
    const gs_row_matrix *matrix = t->matrix;
    gs_buffer products;
    GS_TRY(gs_store_reals(scratch, matrix->rows, &products, call));
    GS_TRY(launch_dots(scratch, matrix, t->values, products, call));
    size_t size = gs_dtypes[scratch->dtype].size;
    gs_stream stream = {0, matrix->rows * size, size,
                        size == sizeof(float) ? add_floats : add_doubles, t->sums};
    return gs_buffer_consume(&products, &stream, call);
}

gs_status gs_add_row_dots(const gs_store *store, const gs_row_matrix *matrix, const double *vector,
                          double *sums, gs_call *call) {
    row_task task = {matrix, NULL, vector, sums};
    if (!store->device->opencl)
        return gs_for_ranges(matrix->rows, matrix->width, dot_range, &task, call);
    GS_RETURN_WITH_SCRATCH(store->device, add_device_dots, &task, call);
}

/* Work that grows with the square of the width is cut into slices of rows, and the host checks for
 * Ctrl-C between them. */
static size_t slice_rows(const gs_store *store, size_t width) {
    return gs_round_up(gs_max(gs_cl_max_reads(store->device) / (width * width), 1), GS_GROUP_SIZE);
}

static gs_status end_slice(const gs_store *store, bool is_last, gs_call *call) {
    if (!is_last)
        GS_TRY(gs_device_synchronize(store->device, call));
    return gs_poll(call);
}

static void transform_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const row_task *t = context;
    size_t width = t->matrix->width;
    for (size_t i = first; i < end; i++)
        gs_transform_row((double *)t->matrix->buffer.handle + i * width, t->values,
                         (uint32_t)width);
}

static gs_status launch_transform(gs_store *scratch, const gs_row_matrix *matrix, const double *l,
                                  gs_call *call) {
    gs_buffer triangle;
    GS_TRY(gs_share_reals(scratch, l, matrix->width * matrix->width, &triangle, call));
    for (size_t first = 0, end; first < matrix->rows; first = end) {
        end = gs_min(first + slice_rows(scratch, matrix->width), matrix->rows);
        const gs_cl_argument arguments[] = {GS_CL_BUFFER(&matrix->buffer), GS_CL_ULONG(first),
                                            GS_CL_ULONG(end), GS_CL_UINT(matrix->width),
                                            GS_CL_BUFFER(&triangle)};
        GS_TRY(
            launch(scratch, "transform_rows", end - first, arguments, GS_COUNT(arguments), call));
        GS_TRY(end_slice(scratch, end == matrix->rows, call));
    }
    return GS_OK;
}

gs_status gs_transform_rows(const gs_store *store, const gs_row_matrix *matrix, const double *l,
                            gs_call *call) {
    if (!store->device->opencl)
        return gs_for_ranges(matrix->rows, matrix->width * matrix->width, transform_range,
                             &(row_task){matrix, .values = l}, call);
    GS_RETURN_WITH_SCRATCH(store->device, launch_transform, matrix, l, call);
}

static void gram_range(const void *context, size_t first, size_t end, double *sums) {
    const row_task *t = context;
    GS_SIMD_CHOOSE(gs_row_loops, GS_COMPUTE_DOUBLE)
        ->add_gram(t->matrix, t->values, first, end, sums);
}

static gs_status launch_gram(gs_store *scratch, const gs_row_matrix *matrix,
                             const gs_buffer *weights, double *gram, gs_call *call) {
    size_t width = matrix->width, across = gs_divide_up(width, GS_GRAM_EDGE);
    size_t blocks = across * across;
    size_t slabs = gs_clamp(8 * scratch->device->compute_units / blocks, 1,
                            gs_divide_up(matrix->rows, GS_GRAM_STEP));
    gs_buffer partials;
    GS_TRY(gs_store_buffer(scratch, slabs * width * width, GS_TOTAL_BYTES, &partials, call));
    for (size_t first = 0, end; first < matrix->rows; first = end) {
        end = gs_min(first + slice_rows(scratch, width), matrix->rows);
        const gs_cl_argument arguments[] = {GS_CL_BUFFER(&matrix->buffer),
                                            GS_CL_BUFFER(weights),
                                            GS_CL_ULONG(first),
                                            GS_CL_ULONG(end),
                                            GS_CL_UINT(width),
                                            GS_CL_BUFFER(&partials)};
        GS_TRY(launch(scratch, "row_gram", slabs * blocks * GS_GROUP_SIZE, arguments,
                      GS_COUNT(arguments), call));
        GS_TRY(end_slice(scratch, end == matrix->rows, call));
    }
    return gs_cl_sum_partials(&partials, slabs, width * width, gram, call);
}

static gs_status find_lower_gram(const gs_store *store, const gs_row_matrix *matrix,
                                 const gs_buffer *weights, double *gram, gs_call *call) {
    size_t width = matrix->width;
    if (!store->device->opencl)
        return gs_sum_ranges(matrix->rows, width, gram_range,
                             &(row_task){matrix, .values = weights->handle}, width * width, gram,
                             call);
    GS_RETURN_WITH_SCRATCH(store->device, launch_gram, matrix, weights, gram, call);
}

gs_status gs_row_gram(const gs_store *store, const gs_row_matrix *matrix, const gs_buffer *weights,
                      double *gram, gs_call *call) {
    size_t width = matrix->width;
    if (width > 0)
        GS_TRY(find_lower_gram(store, matrix, weights, gram, call));
    for (size_t i = 0; i < width; i++)
        for (size_t j = 0; j < i; j++)
            gram[j * width + i] = gram[i * width + j];
    return GS_OK;
}
