/* Reading X in its storage type. Options: GS_SINGLE, and GS_HALF if X is stored in half
 * precision. */
#ifndef GS_KERNELS_GLM_STORAGE_H
#define GS_KERNELS_GLM_STORAGE_H

#include "kernels/glm/layout.h"
#include "kernels/math/total.h"

#if GS_HALF
typedef half stored;
#define LOAD_STORED(pointer, index) vload_half(index, pointer)
#else
typedef real stored;
#define LOAD_STORED(pointer, index) (pointer)[index]
#endif

#define JOINED(name, count) name##count
#if GS_SINGLE
#define REALS(count) JOINED(float, count)
#else
#define REALS(count) JOINED(double, count)
#endif

/* Loads `count` rows of a column in one access. The first row must be a multiple of `count`. */
#if GS_HALF
#define LOAD_ROWS(count, pointer) JOINED(vloada_half, count)(0, pointer)
#else
#define LOAD_ROWS(count, pointer) (*(global const REALS(count) *)(pointer))
#endif
#define LOAD_RUN(count, target, pointer) JOINED(vstore, count)(LOAD_ROWS(count, pointer), 0, target)

/* An entry of a row of X. Column 0 is the constant 1. Columns past the last are 0. */
GS_INLINE real design_entry(global const stored *row, uint column, uint columns) {
    if (column == 0)
        return 1;
    return column <= columns ? LOAD_STORED(row, (column - 1) * GS_TILE_ROWS) : 0;
}

/* Adds a row's columns `first`, `first + step` and so on, times their coefficients, to `sums`.
 * There is a sum for each of `count` coefficient blocks, which are `block_step` apart. Several
 * loads are issued together, so that each does not wait for the one before. */
GS_INLINE void add_predictors(global const stored *row, uint first, uint step, uint columns,
                              global const real *coef_blocks, uint block_step, int count,
                              real *sums) {
    enum { AT_ONCE = 16 };
    for (uint start = first; start < columns; start += AT_ONCE * step) {
        real entries[AT_ONCE];
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++)
            entries[i] = LOAD_STORED(row, min(start + i * step, columns - 1) * GS_TILE_ROWS);
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++) {
            uint column = start + i * step;
            real entry = column < columns ? entries[i] : 0;
            for (int coef_block = 0; coef_block < count; coef_block++)
                sums[coef_block] +=
                    entry * coef_blocks[coef_block * block_step + 1 + min(column, columns - 1)];
        }
    }
}

#endif
