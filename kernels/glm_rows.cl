/* Each row's score, or its weight, for one coefficient vector: one work-item a row, padding too. */
#include "kernels/glm_common.h"

GS_KERNEL void glm_rows(GLM_DATA, uint columns, global const real *restrict coefficients,
                        uint wants_weight, global real *restrict result) {
    ulong row = get_global_id(0);
    if (row / GS_TILE_ROWS * GS_TILE_ROWS >= rows)
        return;
    real eta = coefficients[0] + load_offset(offset, row);
    add_predictors(x + gs_row_start(row, columns), 0, 1, columns, coefficients, 1, &eta);
    gs_row terms = row_terms(y[row], eta, row < rows);
    result[row] = wants_weight ? terms.weight : terms.score;
}
