/* What the GLM kernels share. Options: GS_SINGLE, GS_HALF (X is stored in half), and GS_FAMILY_ROW,
 * the name of the family's row function. */
#ifndef GS_KERNELS_GLM_COMMON_H
#define GS_KERNELS_GLM_COMMON_H

#include "kernels/glm_layout.h"
#include "kernels/math/families.h"
#include "kernels/math/total.h"
#include "kernels/shape.h"

#if GS_HALF
typedef half stored;
#define LOAD_STORED(pointer, index) vload_half(index, pointer)
#else
typedef real stored;
#define LOAD_STORED(pointer, index) (pointer)[index]
#endif

/* The first parameters of every GLM kernel. `offset` may be null. */
#define GLM_DATA                                                                                   \
    global const stored *restrict x, global const real *restrict y,                                \
        global const real *restrict offset, ulong rows

GS_INLINE real load_offset(global const real *offset, ulong row) {
    return offset ? offset[row] : 0;
}

/* Adds a row's columns `first`, `first + step` and so on, times their coefficients, to `sums`: one
 * for each of `chains` vectors. Loads go out several at a time, or each would wait for the last. */
GS_INLINE void add_predictors(global const stored *row, uint first, uint step, uint columns,
                              global const real *coefficients, int chains, real *sums) {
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
            for (int chain = 0; chain < chains; chain++)
                sums[chain] +=
                    entry * coefficients[chain * (columns + 1) + 1 + min(column, columns - 1)];
        }
    }
}

/* A padding row contributes nothing. */
GS_INLINE gs_row row_terms(real y, real eta, bool is_data) {
    gs_row terms = GS_FAMILY_ROW(y, eta), nothing = {0, 0, 0};
    return is_data ? terms : nothing;
}

#endif
