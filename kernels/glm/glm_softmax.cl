/* The middle step of a pass, for a softmax family with more classes than glm_tiled can take.
 * Replaces each row's `count` linear predictors by their scores, and writes the row's weighted
 * log-likelihood to `values`. Each work-item takes one row, the padding rows included. */
#include "kernels/glm/family.h"

GS_KERNEL void glm_softmax(GLM_DATA, uint count, int subset, global real *restrict predictors,
                           global real *restrict values) {
    ulong row = get_global_id(0), start = gs_row_start(row, count);
    if (row / GS_TILE_ROWS * GS_TILE_ROWS >= rows)
        return;
    row_values data = LOAD_ROW(row, start, (real)subset);
    gs_softmax softmax = gs_softmax_start();
    for (uint coef_block = 0; coef_block < count; coef_block++) {
        ulong at = start + coef_block * GS_TILE_ROWS;
        predictors[at] += offset ? offset[at] : 0;
        softmax = gs_softmax_add(softmax, predictors[at], data.y == coef_block + 1);
    }
    values[row] = gs_times(data.weight, gs_softmax_value(softmax));
    for (uint coef_block = 0; coef_block < count; coef_block++) {
        global real *eta = predictors + start + coef_block * GS_TILE_ROWS;
        *eta = gs_times(data.weight, gs_softmax_score(softmax, *eta, data.y == coef_block + 1));
    }
}
