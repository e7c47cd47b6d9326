/* One tile of a repeatable product: packs the operands into strips, and multiplies register
 * blocks. */
#include "backend/cpu/vector.h"
#include "linalg/cpu/repeatable.h"

/* The register block. Its accumulators take three quarters of the SIMD registers. */
enum {
    VECTORS = GS_SINGLE && GS_VECTOR_BYTES == 64 ? 2 : 3,
    DOWN = VECTORS * GS_LANES,
    ACROSS = GS_VECTOR_BYTES == 64 ? 8 : 4,
    TILE = GS_REPEATABLE_TILE
};

/* Packs the rows into strips of `width` rows, each column-major, with zeros after the last row. */
GS_INLINE void pack(real *restrict strips, gs_matrix a, size_t width) {
    for (size_t top = 0; top < a.rows; top += width, strips += width * a.columns) {
        const real *restrict from = gs_address(gs_trailing(a, top, 0), 0);
        size_t height = gs_min(width, a.rows - top);
        if (height < width)
            memset(strips, 0, width * a.columns * sizeof *strips);
        if (height == width && a.row_stride == 1)
            for (size_t k = 0; k < a.columns; k++)
                memcpy(strips + k * width, from + (ptrdiff_t)k * a.column_stride,
                       width * sizeof *strips);
        else if (height == width)
            for (size_t k = 0; k < a.columns; k++) {
                GS_UNROLL
                for (size_t i = 0; i < width; i++)
                    strips[k * width + i] =
                        from[(ptrdiff_t)i * a.row_stride + (ptrdiff_t)k * a.column_stride];
            }
        else
            for (size_t i = 0; i < height; i++)
                for (size_t k = 0; k < a.columns; k++)
                    strips[k * width + i] =
                        from[(ptrdiff_t)i * a.row_stride + (ptrdiff_t)k * a.column_stride];
    }
}

static void multiply_strips(real *tile, const real *left, const real *right, size_t depth,
                            bool adds) {
    gs_vector sums[ACROSS][VECTORS];
    GS_UNROLL
    for (size_t j = 0; j < ACROSS; j++) {
        GS_UNROLL
        for (size_t i = 0; i < VECTORS; i++)
            sums[j][i] = adds ? gs_vector_load(tile + j * TILE + i * GS_LANES) : (gs_vector){0};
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
            gs_vector_store(tile + j * TILE + i * GS_LANES, sums[j][i]);
    }
}

static void store_tile(gs_matrix target, const real *tile, real alpha, real beta) {
    real *column = gs_address(target, 0);
    for (size_t j = 0; j < target.columns; j++, column += target.column_stride, tile += TILE) {
        GS_INDEPENDENT
        for (size_t i = 0; i < target.rows; i++)
            column[i] = beta == 0 ? alpha * tile[i] : alpha * tile[i] + beta * column[i];
    }
}

static void multiply(const gs_product *p, void *scratch) {
    const gs_matrix left = p->left, right = gs_transposed(p->right);
    real *tile = scratch, *packed_left = tile + (size_t)TILE * TILE;
    real *packed_right = packed_left + (size_t)TILE * GS_REPEATABLE_DEPTH;
    for (size_t first = 0; first == 0 || first < left.columns; first += GS_REPEATABLE_DEPTH) {
        size_t depth = gs_min(GS_REPEATABLE_DEPTH, left.columns - first);
        if (depth) {
            pack(packed_left, gs_columns(left, first, depth), DOWN);
            pack(packed_right, gs_columns(right, first, depth), ACROSS);
        }
        for (size_t j = 0; j < right.rows; j += ACROSS)
            for (size_t i = 0; i < left.rows; i += DOWN)
                multiply_strips(tile + j * TILE + i, packed_left + i * depth,
                                packed_right + j * depth, depth, first > 0);
    }
    store_tile(p->target, tile, (real)p->alpha, (real)p->beta);
}

const gs_repeatable_loops GS_SIMD_SYMBOL(gs_repeatable) = {multiply};
