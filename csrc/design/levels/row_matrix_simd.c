/* The CPU's loops for row_matrix.h, compiled for each instruction set and compute type. */
#include "backend/cpu/vector.h"
#include "design/levels/row_matrix.h"

enum {
    GRAM_ROWS = 4,    /* the rows of X'WX that are summed together, a vector of each */
    BLOCK_ROWS = 128, /* rows of X, which stay in the cache meanwhile */
};

GS_INLINE void subtract_row(real *restrict row, const real *restrict other, size_t width) {
    for (size_t j = 0; j < width; j++)
        row[j] -= other[j];
}

static void subtract(const gs_row_matrix *matrix, const gs_row_levels *levels, const void *table,
                     size_t first, size_t end) {
    const uint32_t *major = levels->major.handle, *minor = levels->minor.handle;
    size_t width = matrix->width, minors = levels->minors;
    const real *major_rows = table, *minor_rows = major_rows + levels->first_minor * width;
    for (size_t i = first; i < end; i++) {
        real *row = (real *)matrix->buffer.handle + i * width;
        subtract_row(row, major_rows + major[i] * width, width);
        for (size_t k = 0; k < minors; k++)
            subtract_row(row, minor_rows + minor[i * minors + k] * width, width);
    }
}

/* Loads may run past the end of a row, or into the buffer's padding. Those products are unused. */
GS_INLINE void add_gram_block(const real *x, const real *weights, size_t rows, size_t width,
                              size_t top, size_t left, double *gram) {
    gs_vector sums[GRAM_ROWS] = {0};
    for (size_t i = 0; i < rows; i++, x += width) {
        if (top + GRAM_ROWS >= width) /* the same columns of the next block of rows */
            __builtin_prefetch(x + BLOCK_ROWS * width + left);
        gs_vector entries = gs_vector_load(x + left) * (weights ? weights[i] : 1);
        GS_UNROLL
        for (size_t k = 0; k < GRAM_ROWS; k++)
            sums[k] += x[top + k] * entries;
    }
    for (size_t k = 0; k < gs_min(GRAM_ROWS, width - top); k++)
        for (size_t lane = 0; lane < gs_min(GS_LANES, width - left); lane++)
            gram[(top + k) * width + left + lane] += sums[k][lane];
}

static void add_gram(const gs_row_matrix *matrix, const void *weights, size_t first, size_t end,
                     double *gram) {
    size_t width = matrix->width;
    for (size_t start = first; start < end; start += BLOCK_ROWS) {
        const real *x = (const real *)matrix->buffer.handle + start * width;
        const real *block_weights = weights ? (const real *)weights + start : NULL;
        size_t rows = gs_min(BLOCK_ROWS, end - start);
        for (size_t top = 0; top < width; top += GRAM_ROWS)
            for (size_t left = 0; left < gs_min(top + GRAM_ROWS, width); left += GS_LANES)
                add_gram_block(x, block_weights, rows, width, top, left, gram);
    }
}

const gs_row_loops GS_SIMD_SYMBOL(gs_row_loops) = {subtract, add_gram};
