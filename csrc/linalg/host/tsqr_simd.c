/* The SIMD loop of tall-skinny QR: Householder reflections that merge a block of rows into R. */
#include <math.h>

#include "backend/cpu/vector.h"
#include "linalg/host/tsqr.h"

#if GS_SINGLE
/* Unused: the host factors in float64. */
const gs_tsqr_loops GS_SIMD_SYMBOL(gs_tsqr_loops) = {NULL};
#else
GS_INLINE double dot(const double *a, const double *b) {
    enum { WAYS = 4, STEP = WAYS * GS_LANES };
    gs_vector sums[WAYS] = {0};
    for (size_t at = 0; at < GS_TSQR_BLOCK; at += STEP) {
        GS_UNROLL
        for (size_t way = 0; way < WAYS; way++)
            sums[way] +=
                gs_vector_load(a + at + way * GS_LANES) * gs_vector_load(b + at + way * GS_LANES);
    }
    return gs_vector_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* The reflection of column j is I - tau v v', where v is 1 in row j of R, and `tail` in the
 * block. */
static void reduce(gs_tsqr *qr) {
    size_t n = qr->n;
    for (size_t j = 0; j < n; j++) {
        double *restrict tail = qr->block + j * GS_TSQR_BLOCK, *row = qr->r + j * n;
        double squares = dot(tail, tail), head = row[j];
        if (squares == 0)
            continue;
        row[j] = -copysign(sqrt(head * head + squares), head);
        double scale = 1 / (head - row[j]), tau = (row[j] - head) / row[j];
        for (size_t i = 0; i < GS_TSQR_BLOCK; i++)
            tail[i] *= scale;
        for (size_t k = j + 1; k < n; k++) {
            double *restrict column = qr->block + k * GS_TSQR_BLOCK;
            double weight = tau * (row[k] + dot(tail, column));
            row[k] -= weight;
            for (size_t i = 0; i < GS_TSQR_BLOCK; i++)
                column[i] -= weight * tail[i];
        }
    }
}

const gs_tsqr_loops GS_SIMD_SYMBOL(gs_tsqr_loops) = {reduce};
#endif
