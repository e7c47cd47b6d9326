/* Computes each row's weight in X'WX, at one parameter vector. Each work-item takes one row, the
 * padding rows included. */
#include "kernels/glm/family.h"

GS_KERNEL void glm_weights(GLM_DATA, uint columns, global const real *restrict coefficients,
                           uint wants_expected, global real *restrict result LEVEL_DATA) {
    ulong row = get_global_id(0);
    if (row / GS_TILE_ROWS * GS_TILE_ROWS >= rows)
        return;
    row_values data = LOAD_ROW(row, row, SUBSET(coefficients + columns + 1));
    real eta = coefficients[0];
    add_predictors(x + gs_row_start(row, columns), 0, 1, columns, coefficients, 0, 1, &eta);
    if (GS_TERMS)
        eta += row_effect(LEVELS, row, 0);
    gs_row terms = ROW_TERMS(data, eta, coefficients + columns + 1);
    result[row] = wants_expected ? terms.expected : terms.weight;
}
