/* A square root U of a covariance U U', stored without the zeros that a diagonal block
 * (symmetric.h) leaves in it.
 *
 * The first `dense_count` columns of U are full. Each later column c has one entry, in row
 * order[c]. */
#ifndef GS_LINALG_HOST_ROOT_H
#define GS_LINALG_HOST_ROOT_H

#include "linalg/host/sparse.h"
#include "linalg/host/symmetric.h"

typedef struct {
    gs_row_split split;
    double *rows; /* the full columns' entries, row by row, and then each later column's entry */
} gs_root;

/* The one entry of a column that is not full. */
static inline double *gs_root_entry(const gs_root *u, size_t column) {
    return u->rows + (u->split.size - 1) * u->split.dense_count + column;
}

/* How many numbers `rows` holds. */
static inline size_t gs_root_count(const gs_root *u) {
    return (u->split.size - 1) * u->split.dense_count + u->split.size;
}

void gs_root_column(const gs_root *u, size_t column, double *entries);

/* Entry (j, j) of U U'. */
double gs_root_variance(const gs_root *u, size_t j);

/* Writes the full columns, each as a row. */
void gs_root_transpose(const gs_root *u, double *columns);

/* Multiply each of `count` vectors by U, or by U'. `columns` comes from gs_root_transpose. */
gs_status gs_root_multiply(const gs_root *u, size_t count, const double *vectors, double *products,
                           gs_call *call);
gs_status gs_root_multiply_transposed(const gs_root *u, const double *columns, size_t count,
                                      const double *vectors, double *products, gs_call *call);

/* Replaces b by U U' b. `scratch` is a vector. */
void gs_root_apply_covariance(const gs_root *u, double *b, double *scratch);

/* Writes a multiple of M U as a square matrix, with zeros in the columns that U lacks, and the norm
 * of each of its rows. M must not have more inputs than outputs. */
gs_status gs_root_map(const gs_root *u, const gs_sparse *map, double multiple, double *matrix,
                      double *norms, gs_call *call);

#endif
