/* The inner loop of products.c. */
#ifndef GS_MODELS_GLM_PREDICT_LOOPS_H
#define GS_MODELS_GLM_PREDICT_LOOPS_H

#include <stddef.h>

enum {
    GS_BLOCK_ROWS = 256,
    GS_BLOCK_GRANULE = 32,               /* the loop takes a multiple of this many rows */
    GS_BLOCK_STRIDE = GS_BLOCK_ROWS + 8, /* keeps the lines of a block in different cache sets */
};

/* sums[v][i] += the sum over j of columns[j][i] * vectors[j * vector_step + v], in the order of j.
 */
typedef struct {
    const double *const *columns;
    const double *vectors;
    size_t rows, column_count, vector_count, vector_step;
    double (*sums)[GS_BLOCK_STRIDE];
} gs_block_product;

typedef struct {
    void (*add)(const gs_block_product *product);
} gs_block_loops;

#endif
