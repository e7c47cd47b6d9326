/* The SIMD loop of the host's matrix product, C += scale A B'. */
#include "backend/cpu/vector.h"
#include "base/size.h"
#include "base/system.h"
#include "linalg/host/products.h"

/* Twelve accumulators, three SIMD vectors of B and one of A fill sixteen registers. */
enum { DOWN = 4, ACROSS = 3 };

/* At an edge, the last row is read in place of missing rows, and their sums are discarded. */
GS_INLINE const real *row_of(gs_host_rows rows, size_t index) {
    return (const real *)rows.data + gs_min(index, rows.count - 1) * rows.step;
}

/* Adds the DOWN by ACROSS block of C at (top, left). Each iteration prefetches the cache line at
 * `ahead`, and advances `ahead` by `prefetch_stride`. */
static void add_block(const gs_host_product *p, size_t top, size_t left, const char *ahead,
                      size_t prefetch_stride) {
    const real *a[DOWN], *b[ACROSS];
    gs_vector sums[DOWN][ACROSS];
    GS_UNROLL
    for (size_t i = 0; i < DOWN; i++) {
        a[i] = row_of(p->a, top + i);
        GS_UNROLL
        for (size_t j = 0; j < ACROSS; j++) {
            b[j] = row_of(p->b, left + j);
            sums[i][j] = (gs_vector){0};
        }
    }
    size_t vectorised = p->length / GS_LANES * GS_LANES;
    for (size_t k = 0; k < vectorised; k += GS_LANES, ahead += prefetch_stride) {
        __builtin_prefetch(ahead);
        GS_UNROLL
        for (size_t i = 0; i < DOWN; i++) {
            GS_UNROLL
            for (size_t j = 0; j < ACROSS; j++)
                sums[i][j] += gs_vector_load(a[i] + k) * gs_vector_load(b[j] + k);
        }
    }
    GS_UNROLL
    for (size_t i = 0; i < DOWN; i++) {
        GS_UNROLL
        for (size_t j = 0; j < ACROSS; j++)
            if (top + i < p->a.count && left + j < p->b.count) {
                double sum = gs_vector_sum(sums[i][j]);
                for (size_t k = vectorised; k < p->length; k++)
                    sum += (double)a[i][k] * b[j][k];
                p->c[(top + i) * p->c_step + left + j] += p->scale * sum;
            }
    }
}

GS_INLINE size_t row_end(const gs_host_product *p, size_t top) {
    return p->lower_only ? gs_min(top + DOWN, p->b.count) : p->b.count;
}

static void add(const gs_host_product *p) {
    size_t blocks = 0, steps = p->length / GS_LANES;
    for (size_t top = 0; top < p->a.count; top += DOWN)
        blocks += gs_divide_up(row_end(p, top), ACROSS);
    size_t prefetch_stride = gs_min(p->ahead_bytes / gs_max(blocks * steps, 1), GS_ALIGNMENT);
    const char *ahead = p->ahead ? p->ahead : p->a.data;
    for (size_t top = 0; top < p->a.count; top += DOWN)
        for (size_t left = 0; left < row_end(p, top);
             left += ACROSS, ahead += prefetch_stride * steps)
            add_block(p, top, left, ahead, prefetch_stride);
}

const gs_product_loops GS_SIMD_SYMBOL(gs_products) = {add};
