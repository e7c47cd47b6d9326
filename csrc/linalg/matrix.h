/* A stack of matrices, as a view that costs little to pass and to cut. It owns nothing. */
#ifndef GS_LINALG_MATRIX_H
#define GS_LINALG_MATRIX_H

#include <inttypes.h>

#include "array/array.h"
#include "base/size.h"
#include "kernels/linalg/jobs.h"

/* Steps are in elements. A stack of one has a stack step of 0, and as an operand it stands for as
 * many as the target has. */
typedef struct {
    gs_storage *storage;
    gs_dtype dtype;
    size_t count, rows, columns;
    ptrdiff_t offset, stack_step, row_step, column_step;
} gs_matrix;

/* A shape with no storage. */
static inline gs_matrix gs_outline(gs_dtype dtype, size_t count, size_t rows, size_t columns) {
    return (gs_matrix){.dtype = dtype, .count = count, .rows = rows, .columns = columns};
}

static inline gs_layout gs_layout_of(gs_matrix a) {
    return (gs_layout){a.rows, a.columns, a.offset, a.row_step, a.column_step, a.stack_step};
}

static inline bool gs_is_empty(gs_matrix a) {
    return a.count == 0 || a.rows == 0 || a.columns == 0;
}

static inline size_t gs_shorter_side(gs_matrix a) {
    return gs_min(a.rows, a.columns);
}

/* Whether a row's entries are nearer to each other in memory than a column's. */
static inline bool gs_lies_by_rows(gs_matrix a) {
    return a.columns > 1 && (a.rows == 1 || imaxabs(a.column_step) < imaxabs(a.row_step));
}

static inline gs_matrix gs_transposed(gs_matrix a) {
    return (gs_matrix){a.storage, a.dtype,      a.count,       a.columns, a.rows,
                       a.offset,  a.stack_step, a.column_step, a.row_step};
}

static inline gs_matrix gs_turned(gs_matrix a, bool transposes) {
    return transposes ? gs_transposed(a) : a;
}

static inline gs_part gs_transposed_part(gs_part part) {
    return part == GS_WHOLE ? GS_WHOLE : part == GS_LOWER ? GS_UPPER : GS_LOWER;
}

static inline gs_matrix gs_block(gs_matrix a, size_t row, size_t column, size_t rows,
                                 size_t columns) {
    a.offset += (ptrdiff_t)row * a.row_step + (ptrdiff_t)column * a.column_step;
    a.rows = rows;
    a.columns = columns;
    return a;
}

/* All that is below and to the right of an entry, with it. */
static inline gs_matrix gs_from(gs_matrix a, size_t row, size_t column) {
    return gs_block(a, row, column, a.rows - row, a.columns - column);
}

static inline gs_matrix gs_rows(gs_matrix a, size_t first, size_t count) {
    return gs_block(a, first, 0, count, a.columns);
}

static inline gs_matrix gs_columns(gs_matrix a, size_t first, size_t count) {
    return gs_block(a, 0, first, a.rows, count);
}

/* As a column. */
static inline gs_matrix gs_diagonal_of(gs_matrix a) {
    a.row_step += a.column_step;
    return gs_block(a, 0, 0, gs_shorter_side(a), 1);
}

static inline gs_matrix gs_one_of(gs_matrix a, size_t matrix) {
    a.offset += (ptrdiff_t)matrix * a.stack_step;
    a.count = 1;
    a.stack_step = 0;
    return a;
}

/* Repeats each axis of one entry until the shape is that of `like`. */
static inline gs_matrix gs_spread(gs_matrix a, gs_matrix like) {
    a.row_step = a.rows == like.rows ? a.row_step : 0;
    a.column_step = a.columns == like.columns ? a.column_step : 0;
    a.count = like.count;
    return gs_block(a, 0, 0, like.rows, like.columns);
}

/* The same view with three axes: matrix, row and column. */
static inline gs_array gs_array_of(gs_matrix a) {
    return (gs_array){a.storage, a.dtype,
                      false,     {3, {a.count, a.rows, a.columns}},
                      a.offset,  {a.stack_step, a.row_step, a.column_step}};
}

static inline gs_matrix gs_matrix_of(const gs_array *a) {
    const size_t *extent = a->shape.extent;
    return (gs_matrix){a->storage,
                       a->dtype,
                       extent[0],
                       extent[1],
                       extent[2],
                       a->offset,
                       extent[0] > 1 ? a->stride[0] : 0,
                       a->stride[1],
                       a->stride[2]};
}

/* For a stack on the CPU: where one of its matrices starts. */
static inline void *gs_address(gs_matrix a, size_t matrix) {
    return (char *)a.storage->buffer.handle +
           gs_one_of(a, matrix).offset * (ptrdiff_t)gs_dtypes[a.dtype].size;
}

#endif
