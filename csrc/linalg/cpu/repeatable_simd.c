#include "backend/cpu/vector.h"
#include "linalg/cpu/repeatable.h"

/* The sums take three quarters of the registers. */
enum {
    VECTORS = GS_SINGLE && GS_VECTOR_BYTES == 64 ? 2 : 3,
    DOWN = VECTORS * GS_LANES,
    ACROSS = GS_VECTOR_BYTES == 64 ? 8 : 4,
    SIDE = GS_ORDERED_SIDE
};

/* Lays the rows out in strips of `width`, each column by column, with zeros past the last row. */
GS_INLINE void pack(real *restrict strips, gs_matrix a, size_t width) {
    for (size_t top = 0; top < a.rows; top += width, strips += width * a.columns) {
        const real *restrict from = gs_address(gs_from(a, top, 0), 0);
        size_t height = gs_min(width, a.rows - top);
        if (height < width)
            memset(strips, 0, width * a.columns * sizeof *strips);
        if (height == width && a.row_step == 1)
            for (size_t k = 0; k < a.columns; k++)
                memcpy(strips + k * width, from + (ptrdiff_t)k * a.column_step,
                       width * sizeof *strips);
        else if (height == width)
            for (size_t k = 0; k < a.columns; k++) {
                GS_UNROLL
                for (size_t i = 0; i < width; i++)
                    strips[k * width + i] =
                        from[(ptrdiff_t)i * a.row_step + (ptrdiff_t)k * a.column_step];
            }
        else
            for (size_t i = 0; i < height; i++)
                for (size_t k = 0; k < a.columns; k++)
                    strips[k * width + i] =
                        from[(ptrdiff_t)i * a.row_step + (ptrdiff_t)k * a.column_step];
    }
}

static void multiply_strips(real *tile, const real *left, const real *right, size_t depth,
                            bool adds) {
    gs_vector sums[ACROSS][VECTORS];
    GS_UNROLL
    for (size_t j = 0; j < ACROSS; j++) {
        GS_UNROLL
        for (size_t i = 0; i < VECTORS; i++)
            sums[j][i] = adds ? gs_vector_load(tile + j * SIDE + i * GS_LANES) : (gs_vector){0};
    }
    for (size_t k = 0; k < depth; k++) {
        GS_UNROLL
        for (size_t j = 0; j < ACROSS; j++) {
            GS_UNROLL
            for (size_t i = 0; i < VECTORS; i++)
                sums[j][i] +=
                    gs_vector_load(left + k * DOWN + i * GS_LANES) * right[k * ACROSS + j];
        }
    }
    GS_UNROLL
    for (size_t j = 0; j < ACROSS; j++) {
        GS_UNROLL
        for (size_t i = 0; i < VECTORS; i++)
            gs_vector_store(tile + j * SIDE + i * GS_LANES, sums[j][i]);
    }
}

static void store_tile(gs_matrix target, const real *tile, real alpha, real beta) {
    real *column = gs_address(target, 0);
    for (size_t j = 0; j < target.columns; j++, column += target.column_step, tile += SIDE) {
        GS_INDEPENDENT
        for (size_t i = 0; i < target.rows; i++)
            column[i] = beta == 0 ? alpha * tile[i] : alpha * tile[i] + beta * column[i];
    }
}

static void multiply(const gs_product *p, void *scratch) {
    const gs_matrix left = p->left, right = gs_transposed(p->right);
    real *tile = scratch, *lefts = tile + (size_t)SIDE * SIDE;
    real *rights = lefts + (size_t)SIDE * GS_ORDERED_DEPTH;
    for (size_t first = 0; first == 0 || first < left.columns; first += GS_ORDERED_DEPTH) {
        size_t depth = gs_min(GS_ORDERED_DEPTH, left.columns - first);
        if (depth) {
            pack(lefts, gs_columns(left, first, depth), DOWN);
            pack(rights, gs_columns(right, first, depth), ACROSS);
        }
        for (size_t j = 0; j < right.rows; j += ACROSS)
            for (size_t i = 0; i < left.rows; i += DOWN)
                multiply_strips(tile + j * SIDE + i, lefts + i * depth, rights + j * depth, depth,
                                first > 0);
    }
    store_tile(p->target, tile, (real)p->alpha, (real)p->beta);
}

const gs_ordered_loops GS_SIMD_SYMBOL(gs_ordered) = {multiply};
