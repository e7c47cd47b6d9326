#include "backend/cpu/vector.h"
#include "base/size.h"
#include "linalg/host/products.h"

/* Twelve sums, three rows of B and one of A fill sixteen registers. */
enum { DOWN = 4, ACROSS = 3 };

/* At an edge the last row stands in for the missing ones, and their sums are dropped. */
GS_INLINE const real *row_of(gs_rows rows, size_t index) {
    return (const real *)rows.data + gs_min(index, rows.count - 1) * rows.step;
}

static void add_block(const gs_product *p, size_t top, size_t left) {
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
    size_t whole = p->length / GS_LANES * GS_LANES;
    for (size_t at = 0; at < whole; at += GS_LANES) {
        GS_UNROLL
        for (size_t i = 0; i < DOWN; i++) {
            GS_UNROLL
            for (size_t j = 0; j < ACROSS; j++)
                sums[i][j] += gs_vector_load(a[i] + at) * gs_vector_load(b[j] + at);
        }
    }
    GS_UNROLL
    for (size_t i = 0; i < DOWN; i++) {
        GS_UNROLL
        for (size_t j = 0; j < ACROSS; j++)
            if (top + i < p->a.count && left + j < p->b.count) {
                double sum = gs_vector_sum(sums[i][j]);
                for (size_t at = whole; at < p->length; at++)
                    sum += (double)a[i][at] * b[j][at];
                p->c[(top + i) * p->c_step + left + j] += p->scale * sum;
            }
    }
}

static void add(const gs_product *p) {
    for (size_t top = 0; top < p->a.count; top += DOWN) {
        size_t end = p->lower_only ? gs_min(top + DOWN, p->b.count) : p->b.count;
        for (size_t left = 0; left < end; left += ACROSS)
            add_block(p, top, left);
    }
}

const gs_product_loops GS_SIMD_SYMBOL(gs_products) = {add};
