/* Shared code for the kernels that evaluate a family's rows.
 *
 * Options:
 *   GS_FAMILY_ROW  the name of the row function; undefined for a softmax family
 *   GS_AUX_COUNT   the number of auxiliary parameters, which follow the coefficients
 *   GS_CUTPOINTS   the same number if they are cutpoints, and otherwise 0
 *   GS_SUBSETS     1 if each vector ends in a subset (layout.h), and otherwise 0 */
#ifndef GS_KERNELS_GLM_FAMILY_H
#define GS_KERNELS_GLM_FAMILY_H

#include "kernels/glm/levels.h"
#include "kernels/glm/storage.h"
#include "kernels/math/glm/families.h"

#define ROW_PARAMETERS (GS_ROW_PARAMETERS(GS_CUTPOINTS) + GS_SUBSETS)
#define SUBSET(row_parameters) (GS_SUBSETS ? (row_parameters)[ROW_PARAMETERS - 1] : 0)

/* The first parameters of each such kernel. Any pointer but x may be null. */
#define GLM_DATA                                                                                   \
    global const stored *restrict x, global const real *restrict y,                                \
        global const real *restrict trials, global const real *restrict weights,                   \
        global const real *restrict offset, global const real *restrict folds, ulong rows

typedef struct {
    real y, trials, weight, offset;
} row_values;

/* A padding row, or one outside the subset, gets a weight of 0. */
GS_INLINE real row_weight(global const real *weights, global const real *folds, ulong row,
                          ulong rows, real subset) {
    if (GS_SUBSETS && !gs_is_in_subset(folds[row], subset))
        return 0;
    return weights ? weights[row] : (real)(row < rows);
}

/* `offset_index` is the index into `offset`, which equals `row` unless there are several
 * predictors. */
#define LOAD_ROW(row, offset_index, subset)                                                        \
    ((row_values){y ? y[row] : 0, trials ? trials[row] : 1,                                        \
                  row_weight(weights, folds, row, rows, subset),                                   \
                  offset ? offset[offset_index] : 0})

#ifdef GS_FAMILY_ROW
/* These are macros because `row_parameters` may be in any address space. */
#if GS_CUTPOINTS
#define ROW_PARAMETER(row_parameters, data, which)                                                 \
    (row_parameters)[GS_CLASS_PARAMETERS * (uint)(data).y + (which)]
#else
#define ROW_PARAMETER(row_parameters, data, which) (row_parameters)[(which) % 2]
#endif
#define ROW_TERMS(data, x_beta, row_parameters)                                                    \
    weighted_terms(data, x_beta, ROW_PARAMETER(row_parameters, data, 0),                           \
                   ROW_PARAMETER(row_parameters, data, 1), ROW_PARAMETER(row_parameters, data, 2))

GS_INLINE gs_row weighted_terms(row_values data, real x_beta, real parameter, real lower,
                                real upper) {
    gs_row_input input = {data.y, data.trials, x_beta + data.offset, parameter, lower, upper};
    gs_row row = GS_FAMILY_ROW(input);
    row.value = gs_times(data.weight, row.value);
    row.score = gs_times(data.weight, row.score);
    row.weight = gs_times(data.weight, row.weight);
    row.expected = gs_times(data.weight, row.expected);
    row.aux_score = gs_times(data.weight, row.aux_score);
    return row;
}

/* Raising both cutpoints is the same as lowering eta. */
GS_INLINE real lower_cutpoint_score(gs_row row) {
    return -row.score - row.aux_score;
}
#endif

#endif
