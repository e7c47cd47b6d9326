/* Copies, transfers and reductions of matrices, built on the array layer. */
#include "linalg/entries.h"

#include <math.h>

#include "array/map.h"
#include "array/reduce.h"
#include "array/transfer.h"
#include "linalg/ops.h"

/* `target` and `source` must have the same dtype. */
static void arrange_same_dtype(gs_workspace *w, gs_matrix target, gs_matrix source,
                               gs_arrangement how) {
    if (gs_is_empty(target))
        return;
    const double one = 1;
    gs_arrange_job job = {gs_layout_of(target),
                          gs_layout_of(source),
                          how.order ? gs_layout_of(*how.order) : (gs_layout){0},
                          .count = target.count,
                          .bytes = (uint32_t)gs_dtypes[target.dtype].size,
                          .uplo = how.uplo,
                          .mirrors = how.mirrors,
                          .unit = how.unit,
                          .in_place =
                              target.storage == source.storage && target.offset == source.offset};
    gs_convert(gs_packed_run(&one, GS_FLOAT64), 1, target.dtype, &job.one);
    GS_DO(w, gs_ops(w)->arrange(&job, target.storage, source.storage,
                                how.order ? how.order->storage : NULL, w->call));
}

void gs_copy(gs_workspace *w, gs_matrix target, gs_matrix source) {
    source = gs_broadcast_like(source, target);
    /* On the CPU, use the tiled copy, because the elementwise one is slow at transposing. */
    if (!w->device->opencl && source.dtype == target.dtype && gs_is_float(source.dtype)) {
        arrange_same_dtype(w, target, source, (gs_arrangement){.uplo = GS_FULL});
        return;
    }
    const gs_array to = gs_array_of(target), from = gs_array_of(source);
    GS_DO(w, gs_map_copy(&to, &from, w->call));
}

void gs_elementwise(gs_workspace *w, gs_matrix target, gs_matrix x, gs_operation operation,
                    gs_matrix y) {
    const gs_array arrays[] = {gs_array_of(target), gs_array_of(gs_broadcast_like(x, target)),
                               gs_array_of(gs_broadcast_like(y, target))};
    const gs_map map = {operation, x.dtype, {&arrays[0], &arrays[1], &arrays[2]}, {0}};
    GS_DO(w, gs_map_run(&map, w->call));
}

gs_matrix gs_as_type(gs_workspace *w, gs_matrix a, gs_dtype dtype) {
    if (a.dtype == dtype)
        return a;
    gs_matrix copy = gs_new_like(w, a, dtype, a.count);
    gs_copy(w, copy, a);
    return copy;
}

void gs_arrange(gs_workspace *w, gs_matrix target, gs_matrix source, gs_arrangement how) {
    gs_mark mark = gs_mark_of(w);
    arrange_same_dtype(w, target, gs_as_type(w, source, target.dtype), how);
    gs_rewind(w, mark);
}

gs_matrix gs_arranged(gs_workspace *w, gs_matrix source, gs_arrangement how) {
    gs_matrix target = gs_new(w, source.count, source.rows, source.columns);
    gs_arrange(w, target, source, how);
    return target;
}

/* A source with NULL storage is read as zeros. */
gs_matrix gs_zeros(gs_workspace *w, size_t count, size_t rows, size_t columns) {
    return gs_new_copy(w, gs_shape_only(w->dtype, count, rows, columns), GS_FULL);
}

gs_matrix gs_identity(gs_workspace *w, size_t count, size_t rows, size_t columns) {
    return gs_arranged(w, gs_shape_only(w->dtype, count, rows, columns),
                       (gs_arrangement){.unit = true});
}

gs_matrix gs_identity_permutation(gs_workspace *w, size_t count, size_t length) {
    double *indices = gs_new_doubles(w, count, length);
    for (size_t i = 0; gs_workspace_ok(w) && i < count * length; i++)
        indices[i] = (double)(i % length);
    return gs_new_from_host(w, indices, GS_INT32, count, length, 1);
}

double *gs_download(gs_workspace *w, gs_matrix a) {
    double *entries = gs_new_doubles(w, a.count, a.rows * a.columns);
    void *raw = a.dtype == GS_FLOAT64 ? entries : gs_new_doubles(w, a.count, a.rows * a.columns);
    const gs_array array = gs_array_of(gs_transposed(a));
    GS_DO(w, gs_array_download(&array, raw, w->call));
    if (gs_workspace_ok(w) && raw != entries)
        gs_convert(gs_packed_run(raw, a.dtype), gs_array_size(&array), GS_FLOAT64, entries);
    return entries;
}

void gs_upload(gs_workspace *w, gs_matrix target, const double *entries) {
    const gs_array array = gs_array_of(gs_transposed(target));
    const size_t column = target.rows * sizeof(double);
    const gs_host_array host = {
        (const char *)entries,
        GS_FLOAT64,
        false,
        array.shape,
        {(ptrdiff_t)(column * target.columns), (ptrdiff_t)column, sizeof(double)}};
    GS_DO(w, gs_array_upload(&array, &host, w->call));
}

gs_matrix gs_new_from_host(gs_workspace *w, const double *entries, gs_dtype dtype, size_t count,
                           size_t rows, size_t columns) {
    gs_matrix a = gs_new_typed(w, dtype, count, rows, columns);
    gs_upload(w, a, entries);
    return a;
}

gs_matrix gs_copy_to_device(gs_workspace *w, gs_matrix a, gs_device *device) {
    const gs_array source = gs_array_of(gs_transposed(a));
    gs_array copy = {.dtype = a.dtype, .shape = source.shape};
    GS_DO(w, gs_array_copy(&copy, device, a.dtype, &source, w->call));
    return gs_transposed(gs_adopt(w, &copy));
}

enum { ROW_AXIS = 2, COLUMN_AXIS = 4 };

static double *reduce_axes(gs_workspace *w, gs_matrix a, gs_statistic statistic, gs_axes axes) {
    gs_mark mark = gs_mark_of(w);
    const gs_array source = gs_array_of(a);
    const gs_reduction reduction = {statistic, axes, w->dtype, .keep_axes = true};
    gs_array result = {0};
    GS_DO(w, gs_reduce(&result, &source, &reduction, w->call));
    double *values = gs_download(w, gs_adopt(w, &result));
    gs_rewind(w, mark);
    return values;
}

double *gs_reduce_columns(gs_workspace *w, gs_matrix a, gs_statistic statistic) {
    return reduce_axes(w, a, statistic, ROW_AXIS);
}

double *gs_reduce_matrices(gs_workspace *w, gs_matrix a, gs_statistic statistic) {
    return reduce_axes(w, a, statistic, ROW_AXIS | COLUMN_AXIS);
}

double *gs_one_norms(gs_workspace *w, gs_matrix a) {
    const double *sums = gs_reduce_columns(w, a, GS_SUM_ABS);
    double *norms = gs_new_doubles(w, a.count, 1);
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.columns; i++)
        norms[i / a.columns] = fmax(norms[i / a.columns], sums[i]);
    return norms;
}
