/* For a multinomial with more classes than glm_tiled takes: turns each row's `count` predictors
 * into their scores, in place, and writes its value. One work-item takes a row, padding too. */
#include "kernels/glm/family.h"

GS_KERNEL void glm_softmax(GLM_DATA, uint count, global real *restrict predictors,
                           global real *restrict values) {
    ulong row = get_global_id(0), start = gs_row_start(row, count);
    if (row / GS_TILE_ROWS * GS_TILE_ROWS >= rows)
        return;
    row_data data = LOAD_ROW(row, start);
    gs_softmax all = gs_softmax_start();
    for (uint block = 0; block < count; block++) {
        ulong at = start + block * GS_TILE_ROWS;
        predictors[at] += offset ? offset[at] : 0;
        all = gs_softmax_add(all, predictors[at], data.y == block + 1);
    }
    values[row] = gs_times(data.weight, gs_softmax_value(all));
    for (uint block = 0; block < count; block++) {
        global real *own = predictors + start + block * GS_TILE_ROWS;
        *own = gs_times(data.weight, gs_softmax_score(all, *own, data.y == block + 1));
    }
}
