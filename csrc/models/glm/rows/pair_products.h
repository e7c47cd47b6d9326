/* The weighted cross-products X' diag(u_a u_b) X, for many pairs (a, b) of the columns of U.
 *
 * Entry (i, j) of each is the sum over the rows of (u_a u_b) (x_i x_j). Together they are therefore
 * one matrix product, of the products of U's columns with the products of X's. */
#ifndef GS_MODELS_GLM_ROWS_PAIR_PRODUCTS_H
#define GS_MODELS_GLM_ROWS_PAIR_PRODUCTS_H

#include "models/glm/data/design.h"

typedef struct {
    uint32_t a, b;
} gs_column_pair;

/* A tiled matrix of doubles on the host, and some pairs of its columns. */
typedef struct {
    const double *values;
    size_t columns;
    const gs_column_pair *pairs;
    size_t count;
} gs_paired_columns;

/* Writes a tile's products for one pair. */
static inline void gs_multiply_pair(const gs_paired_columns *matrix, size_t tile, size_t pair,
                                    double *restrict products) {
    const double *values = matrix->values + tile * matrix->columns * GS_TILE_ROWS;
    const double *a = values + (size_t)matrix->pairs[pair].a * GS_TILE_ROWS,
                 *b = values + (size_t)matrix->pairs[pair].b * GS_TILE_ROWS;
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        products[i] = a[i] * b[i];
}

/* Adds to `sums`, which has a row for each of u's pairs and a column for each of x's. The product
 * of x's first pair must be the constant 1. The design gives the rows, the device and its
 * precision. */
gs_status gs_add_pair_products(const gs_glm_design *design, const gs_paired_columns *u,
                               const gs_paired_columns *x, double *sums, gs_call *call);

#endif
