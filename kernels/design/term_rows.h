/* How the rows of a design's terms lie in memory, on both back ends. csrc/design/terms.h defines
 * their matrix Z, its levels, and the levels' effects.
 *
 * The factors' codes are tiled as X is (tiles.h), with a column for each factor. A code is the
 * row's level among those of all the terms. The first `plain_count` factors have no values, and the
 * others' values are tiled too. The sparse term is in compressed sparse row form. A padding row has
 * valid codes, and no sparse entries. */
#ifndef GS_KERNELS_DESIGN_TERM_ROWS_H
#define GS_KERNELS_DESIGN_TERM_ROWS_H

#include "kernels/design/tiles.h"

#ifdef __OPENCL_VERSION__
#define GS_GLOBAL global
#else
#define GS_GLOBAL
#endif

typedef struct {
    GS_GLOBAL const uint32_t *codes;
    GS_GLOBAL const real *values;
    uint32_t factor_count, plain_count;
    GS_GLOBAL const uint32_t *row_starts, *indices; /* null without a sparse term */
    GS_GLOBAL const real *sparse_values;
} gs_term_rows;

/* A kernel's parameters for a gs_term_rows, and the struct that they make. */
#define GS_TERM_PARAMETERS                                                                         \
    global const uint *restrict codes, global const real *restrict values, uint factor_count,      \
        uint plain_count, global const uint *restrict row_starts,                                  \
        global const uint *restrict indices, global const real *restrict sparse_values
#define GS_TERM_ROWS                                                                               \
    ((gs_term_rows){codes, values, factor_count, plain_count, row_starts, indices, sparse_values})

GS_INLINE uint64_t gs_code_index(gs_term_rows z, uint64_t row, uint64_t factor) {
    return gs_row_start(row, z.factor_count) + factor * GS_TILE_ROWS;
}

GS_INLINE uint64_t gs_value_index(gs_term_rows z, uint64_t row, uint64_t factor) {
    return gs_row_start(row, z.factor_count - z.plain_count) +
           (factor - z.plain_count) * GS_TILE_ROWS;
}

GS_INLINE real gs_factor_value(gs_term_rows z, uint64_t row, uint64_t factor) {
    return factor < z.plain_count ? 1 : z.values[gs_value_index(z, row, factor)];
}

/* A row's sparse entries times the levels' effects, which are `step` apart. */
GS_INLINE real gs_sparse_effect(gs_term_rows z, uint64_t row, GS_GLOBAL const real *effects,
                                uint64_t step) {
    real sum = 0;
    for (uint32_t k = z.row_starts[row], end = z.row_starts[row + 1]; k < end; k++)
        sum += z.sparse_values[k] * effects[z.indices[k] * step];
    return sum;
}

#ifdef __OPENCL_VERSION__
/* A whole row of Z times the effects. Several factors' loads are issued together, so that each does
 * not wait for the one before. */
GS_INLINE real gs_row_effect(gs_term_rows z, ulong row, global const real *effects, ulong step) {
    enum { AT_ONCE = 4 };
    real sum = 0;
    for (uint first = 0; first < z.factor_count; first += AT_ONCE) {
        real terms[AT_ONCE];
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++) {
            uint factor = min(first + i, z.factor_count - 1);
            terms[i] = gs_factor_value(z, row, factor) *
                       effects[z.codes[gs_code_index(z, row, factor)] * step];
        }
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE; i++)
            sum += first + i < z.factor_count ? terms[i] : 0;
    }
    return z.row_starts ? sum + gs_sparse_effect(z, row, effects, step) : sum;
}
#endif

#endif
