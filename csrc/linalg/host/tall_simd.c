/* Householder's reflections, which fold a block of rows into a triangle. */
#include <math.h>

#include "backend/cpu/vector.h"
#include "linalg/host/tall.h"

#if GS_SINGLE
const gs_tall_loops GS_SIMD_SYMBOL(gs_tall_loops) = {NULL}; /* the host factors in float64 */
#else
GS_INLINE double dot(const double *a, const double *b) {
    enum { WAYS = 4, STEP = WAYS * GS_LANES };
    gs_vector sums[WAYS] = {0};
    for (size_t at = 0; at < GS_TALL_BLOCK; at += STEP) {
        GS_UNROLL
        for (size_t way = 0; way < WAYS; way++)
            sums[way] +=
                gs_vector_load(a + at + way * GS_LANES) * gs_vector_load(b + at + way * GS_LANES);
    }
    return gs_vector_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* The reflection of column j has 1 in R's row j, and `tail` in the block. */
static void reduce(gs_tall *tall) {
    size_t n = tall->n;
    for (size_t j = 0; j < n; j++) {
        double *restrict tail = tall->block + j * GS_TALL_BLOCK, *row = tall->r + j * n;
        double squares = dot(tail, tail), head = row[j];
        if (squares == 0)
            continue;
        row[j] = -copysign(sqrt(head * head + squares), head);
        double shrink = 1 / (head - row[j]), strength = (row[j] - head) / row[j];
        for (size_t i = 0; i < GS_TALL_BLOCK; i++)
            tail[i] *= shrink;
        for (size_t k = j + 1; k < n; k++) {
            double *restrict column = tall->block + k * GS_TALL_BLOCK;
            double share = strength * (row[k] + dot(tail, column));
            row[k] -= share;
            for (size_t i = 0; i < GS_TALL_BLOCK; i++)
                column[i] -= share * tail[i];
        }
    }
}

const gs_tall_loops GS_SIMD_SYMBOL(gs_tall_loops) = {reduce};
#endif
