/* A linear map with few entries. Centring and scaling columns changes coefficients in this way. */
#ifndef GS_LINALG_HOST_SPARSE_H
#define GS_LINALG_HOST_SPARSE_H

#include "base/arena.h"

typedef struct {
    size_t output, input;
    double factor;
} gs_sparse_entry;

typedef struct {
    size_t inputs, outputs, count;
    gs_sparse_entry *entries;
} gs_sparse;

/* The zero map, with room for `max_entries`. Check the arena before adding any. */
gs_sparse gs_sparse_take(gs_arena *arena, size_t inputs, size_t outputs, size_t max_entries);

/* An output's entries must be added one after another. */
void gs_sparse_add(gs_sparse *map, size_t output, size_t input, double factor);

/* y = M x. Each output is summed in twice the working precision, as its terms may cancel. */
void gs_sparse_apply(const gs_sparse *map, const double *x, double *y);

/* Applies M to each column of a square matrix, and writes the results as rows. The matrix is
 * transposed meanwhile. */
void gs_sparse_apply_columns(const gs_sparse *map, double *matrix, double *rows);

/* x = M' y: how a gradient comes back. */
void gs_sparse_pull(const gs_sparse *map, const double *y, double *x);

/* x = M' Y M for symmetric Y: how a Hessian comes back. Y is destroyed. M must not have more inputs
 * than outputs. */
gs_status gs_sparse_pull_matrix(const gs_sparse *map, double *y, double *x, gs_call *call);

/* x += M' D M for diagonal D. */
void gs_sparse_add_gram(const gs_sparse *map, const double *diagonal, double *x);

#endif
