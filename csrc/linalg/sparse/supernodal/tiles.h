/* Products and triangular solves on parts of fronts, for *_simd.c files. They do not pack their
 * operands, as most fronts are too small to repay that. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_TILES_H
#define GS_LINALG_SPARSE_SUPERNODAL_TILES_H

#include "backend/cpu/vector.h"
#include "linalg/sparse/supernodal/front.h"

/* The register block has VECTORS vectors in each of ACROSS columns. */
enum { VECTORS = 3, ACROSS = GS_VECTOR_BYTES == 64 ? 8 : 4 };

/* Columns that start `step` elements apart. Their number of rows is a multiple of GS_TILE. */
typedef struct {
    double *data;
    size_t rows, step;
} strip;

/* A matrix whose entries are read one at a time. */
typedef struct {
    const double *data;
    size_t row_step, column_step;
} scalars;

GS_INLINE strip from_column(strip a, size_t column) {
    return (strip){a.data + column * a.step, a.rows, a.step};
}

GS_INLINE scalars from_entry(scalars b, size_t row, size_t column) {
    return (scalars){b.data + row * b.row_step + column * b.column_step, b.row_step, b.column_step};
}

GS_INLINE void subtract_block(strip c, strip a, scalars b, size_t depth, size_t vectors,
                              size_t across) {
    gs_vector sums[ACROSS][VECTORS];
    GS_UNROLL
    for (size_t j = 0; j < across; j++) {
        GS_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[j][i] = gs_vector_load(c.data + j * c.step + i * GS_LANES);
    }
    for (size_t k = 0; k < depth; k++, a.data += a.step, b.data += b.row_step) {
        GS_UNROLL
        for (size_t j = 0; j < across; j++) {
            GS_UNROLL
            for (size_t i = 0; i < vectors; i++)
                sums[j][i] -= gs_vector_load(a.data + i * GS_LANES) * b.data[j * b.column_step];
        }
    }
    GS_UNROLL
    for (size_t j = 0; j < across; j++) {
        GS_UNROLL
        for (size_t i = 0; i < vectors; i++)
            gs_vector_store(c.data + j * c.step + i * GS_LANES, sums[j][i]);
    }
}

GS_INLINE void subtract_blocks(strip c, strip a, scalars b, size_t depth, size_t columns,
                               size_t vectors) {
    size_t j = 0;
    for (; j + ACROSS <= columns; j += ACROSS)
        subtract_block(from_column(c, j), a, from_entry(b, 0, j), depth, vectors, ACROSS);
    GS_UNROLL
    for (size_t across = ACROSS / 2; across > 0; across /= 2)
        if (columns & across) {
            subtract_block(from_column(c, j), a, from_entry(b, 0, j), depth, vectors, across);
            j += across;
        }
}

/* C -= A B, where A has `depth` columns and C has `columns`. */
static inline void subtract_product(strip c, strip a, scalars b, size_t depth, size_t columns) {
    for (size_t left = c.rows / GS_LANES; left > 0 && depth > 0;) {
        size_t vectors = left == VECTORS + 1 ? 2 : gs_min(left, VECTORS);
        if (vectors == VECTORS)
            subtract_blocks(c, a, b, depth, columns, VECTORS);
        else if (vectors == 2)
            subtract_blocks(c, a, b, depth, columns, 2);
        else
            subtract_blocks(c, a, b, depth, columns, 1);
        left -= vectors, c.data += vectors * GS_LANES, a.data += vectors * GS_LANES;
    }
}

/* Column j of C becomes (C[:, j] - the sum of C[:, k] T[k, j]) / T[j, j], for k from `first` up to
 * `end`. */
GS_INLINE void substitute_column(strip c, scalars t, size_t j, size_t first, size_t end) {
    const double *column = t.data + j * t.column_step;
    double reciprocal = 1 / column[j * t.row_step];
    for (size_t i = 0; i < c.rows; i += GS_LANES) {
        gs_vector sum = gs_vector_load(c.data + i + j * c.step);
        for (size_t k = first; k < end; k++)
            sum -= gs_vector_load(c.data + i + k * c.step) * column[k * t.row_step];
        gs_vector_store(c.data + i + j * c.step, sum * reciprocal);
    }
}

/* Replaces C by C inverse(L)', for a lower triangle L of order n. */
static inline void divide_by_transpose(strip c, const double *l, size_t l_step, size_t n) {
    const scalars t = {l, l_step, 1};
    for (size_t first = 0; first < n; first += GS_TILE) {
        size_t end = gs_min(first + GS_TILE, n);
        subtract_product(from_column(c, first), c, from_entry(t, 0, first), first, end - first);
        for (size_t j = first; j < end; j++)
            substitute_column(c, t, j, first, j);
    }
}

/* Replaces C by C inverse(L). */
static inline void divide_by_triangle(strip c, const double *l, size_t l_step, size_t n) {
    const scalars t = {l, 1, l_step};
    for (size_t end = n, first; end > 0; end = first) {
        first = (end - 1) / GS_TILE * GS_TILE;
        subtract_product(from_column(c, first), from_column(c, end), from_entry(t, end, first),
                         n - end, end - first);
        for (size_t j = end; j-- > first;)
            substitute_column(c, t, j, j + 1, end);
    }
}

#endif
