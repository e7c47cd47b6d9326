/* gs_matrix: a strided view of a stack (batch) of matrices. It owns nothing, and is cheap to pass
 * and to slice. */
#ifndef GS_LINALG_MATRIX_H
#define GS_LINALG_MATRIX_H

#include <inttypes.h>

#include "array/array.h"
#include "base/size.h"
#include "kernels/linalg/jobs.h"

/* `count` is the number of matrices. The offset and the strides are in elements. A stack of one
 * matrix has a stack stride of 0, and as an operand it is broadcast over the target's stack. */
typedef struct {
    gs_storage *storage;
    gs_dtype dtype;
    size_t count, rows, columns;
    ptrdiff_t offset, stack_stride, row_stride, column_stride;
} gs_matrix;

/* A matrix that has a shape but no storage. */
static inline gs_matrix gs_shape_only(gs_dtype dtype, size_t count, size_t rows, size_t columns) {
    return (gs_matrix){.dtype = dtype, .count = count, .rows = rows, .columns = columns};
}

static inline gs_layout gs_layout_of(gs_matrix a) {
    return (gs_layout){a.rows, a.columns, a.offset, a.row_stride, a.column_stride, a.stack_stride};
}

static inline bool gs_is_empty(gs_matrix a) {
    return a.count == 0 || a.rows == 0 || a.columns == 0;
}

static inline size_t gs_min_dim(gs_matrix a) {
    return gs_min(a.rows, a.columns);
}

/* Whether the entries of a row are closer together in memory than those of a column. */
static inline bool gs_is_row_major(gs_matrix a) {
    return a.columns > 1 && (a.rows == 1 || imaxabs(a.column_stride) < imaxabs(a.row_stride));
}

static inline gs_matrix gs_transposed(gs_matrix a) {
    return (gs_matrix){a.storage, a.dtype,        a.count,         a.columns,   a.rows,
                       a.offset,  a.stack_stride, a.column_stride, a.row_stride};
}

static inline gs_matrix gs_transposed_if(gs_matrix a, bool transposes) {
    return transposes ? gs_transposed(a) : a;
}

static inline gs_uplo gs_transposed_uplo(gs_uplo uplo) {
    return uplo == GS_FULL ? GS_FULL : uplo == GS_LOWER ? GS_UPPER : GS_LOWER;
}

static inline gs_matrix gs_submatrix(gs_matrix a, size_t row, size_t column, size_t rows,
                                     size_t columns) {
    a.offset += (ptrdiff_t)row * a.row_stride + (ptrdiff_t)column * a.column_stride;
    a.rows = rows;
    a.columns = columns;
    return a;
}

/* The submatrix a[row:, column:]. */
static inline gs_matrix gs_trailing(gs_matrix a, size_t row, size_t column) {
    return gs_submatrix(a, row, column, a.rows - row, a.columns - column);
}

static inline gs_matrix gs_rows(gs_matrix a, size_t first, size_t count) {
    return gs_submatrix(a, first, 0, count, a.columns);
}

static inline gs_matrix gs_columns(gs_matrix a, size_t first, size_t count) {
    return gs_submatrix(a, 0, first, a.rows, count);
}

/* A view of the diagonal, as a column. */
static inline gs_matrix gs_diagonal_of(gs_matrix a) {
    a.row_stride += a.column_stride;
    return gs_submatrix(a, 0, 0, gs_min_dim(a), 1);
}

static inline gs_matrix gs_matrix_at(gs_matrix a, size_t matrix) {
    a.offset += (ptrdiff_t)matrix * a.stack_stride;
    a.count = 1;
    a.stack_stride = 0;
    return a;
}

/* Broadcasts each axis of length 1 to the shape of `like`. */
static inline gs_matrix gs_broadcast_like(gs_matrix a, gs_matrix like) {
    a.row_stride = a.rows == like.rows ? a.row_stride : 0;
    a.column_stride = a.columns == like.columns ? a.column_stride : 0;
    a.count = like.count;
    return gs_submatrix(a, 0, 0, like.rows, like.columns);
}

/* Views a stack as an array with three axes: matrix, row and column. */
static inline gs_array gs_array_of(gs_matrix a) {
    return (gs_array){a.storage, a.dtype,
                      false,     {3, {a.count, a.rows, a.columns}},
                      a.offset,  {a.stack_stride, a.row_stride, a.column_stride}};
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

/* The address of one matrix of a stack on the CPU. */
static inline void *gs_address(gs_matrix a, size_t matrix) {
    return (char *)a.storage->buffer.handle +
           gs_matrix_at(a, matrix).offset * (ptrdiff_t)gs_dtypes[a.dtype].size;
}

#endif
