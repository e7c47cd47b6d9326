/* The SIMD loop of a product with a panel. Only its float64 variants have any code. */
#include "linalg/host/panel.h"

#include "backend/cpu/vector.h"
#include "base/size.h"

#if GS_SINGLE
const gs_panel_loops GS_SIMD_SYMBOL(gs_panel) = {NULL, 0};
#else

/* The register block. Its accumulators take three quarters of the SIMD registers. */
enum {
    DOWN = GS_VECTOR_BYTES == 64 ? 8 : 6,
    VECTORS = GS_VECTOR_BYTES == 64 ? 3 : 2,
    ACROSS = VECTORS * GS_LANES
};

/* This many rows of a panel stay in the L2 cache. */
enum { SLAB = 512 };

typedef struct {
    size_t top, rows, left, first, end;
    gs_vector sums[DOWN][VECTORS];
} block;

/* At an edge, the last row is read in place of missing rows, and their sums are discarded. Each
 * term prefetches the next block of rows a little further, a row at a time. */
GS_INLINE void sum_vectors(const gs_panel_product *p, block *at, size_t vectors) {
    const double *a[DOWN], *b = p->b + at->first * p->b_step + at->left;
    gs_vector sums[DOWN][VECTORS];
    GS_UNROLL
    for (size_t i = 0; i < DOWN; i++) {
        a[i] = p->a + (at->top + gs_min(i, at->rows - 1)) * p->a_row_step;
        GS_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sums[i][j] = (gs_vector){0};
    }
    size_t step = p->a_column_step, row_step = p->a_row_step, b_step = p->b_step;
    size_t first_ahead = DOWN * row_step, ahead = first_ahead;
    for (size_t k = at->first * step, end = at->end * step; k < end; k += step, b += b_step) {
        __builtin_prefetch(a[0] + k + ahead, 0, 2);
        ahead = ahead + row_step < 2 * first_ahead ? ahead + row_step : first_ahead;
        GS_UNROLL
        for (size_t i = 0; i < DOWN; i++) {
            GS_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sums[i][j] += a[i][k] * gs_vector_load(b + j * GS_LANES);
        }
    }
    GS_UNROLL
    for (size_t i = 0; i < DOWN; i++) {
        GS_UNROLL
        for (size_t j = 0; j < vectors; j++)
            at->sums[i][j] = sums[i][j];
    }
}

/* If this were inlined, its caller's values would push accumulators out of their registers. */
__attribute__((noinline)) static void sum_block(const gs_panel_product *p, block *at) {
    size_t vectors = gs_divide_up(p->columns - at->left, GS_LANES);
    if (vectors >= VECTORS)
        sum_vectors(p, at, VECTORS);
    else if (vectors == 2)
        sum_vectors(p, at, 2);
    else
        sum_vectors(p, at, 1);
}

static void store_block(const gs_panel_product *p, const block *at) {
    bool adds = p->mode == GS_SUBTRACT_PRODUCT || at->first > 0;
    double sign = p->mode == GS_SUBTRACT_PRODUCT || p->mode == GS_NEGATE_PRODUCT ? -1 : 1;
    double *c = p->c + at->top * p->c_step + at->left;
    size_t step = p->c_step, columns = gs_min(p->columns - at->left, ACROSS);
    for (size_t i = 0, rows = at->rows; i < rows; i++, c += step) {
        size_t j = 0;
        for (; j + GS_LANES <= columns; j += GS_LANES)
            gs_vector_store(c + j, (adds ? gs_vector_load(c + j) : (gs_vector){0}) +
                                       sign * at->sums[i][j / GS_LANES]);
        for (; j < columns; j++)
            c[j] = (adds ? c[j] : 0) + sign * at->sums[i][j / GS_LANES][j % GS_LANES];
    }
}

/* The columns are taken from the right, so that a product with an upper triangle can be in place.
 */
static void multiply(const gs_panel_product *p, size_t first_row, size_t end_row) {
    block at;
    for (at.first = 0; at.first == 0 || at.first < p->depth; at.first += SLAB)
        for (at.top = first_row; at.top < end_row; at.top += DOWN)
            for (size_t strip = gs_divide_up(p->columns, ACROSS); strip-- > 0;) {
                at.rows = gs_min(DOWN, end_row - at.top);
                at.left = strip * ACROSS;
                at.end = gs_min(p->mode == GS_TIMES_UPPER ? at.left + ACROSS : at.first + SLAB,
                                p->depth);
                sum_block(p, &at);
                store_block(p, &at);
            }
}

const gs_panel_loops GS_SIMD_SYMBOL(gs_panel) = {multiply, DOWN};

#endif
