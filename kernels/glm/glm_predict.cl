/* Computes X times `count` coefficient blocks, or each row's sum of the squares of those products.
 * Each work-item takes one row, from `first_row` on, the padding rows included. The host pads the
 * coefficient blocks. */
#include "kernels/glm/levels.h"
#include "kernels/glm/storage.h"

#define AT_ONCE_BLOCKS 4

GS_KERNEL void glm_predict(global const stored *restrict x, ulong first_row, ulong end_row,
                           uint columns, global const real *restrict coef_blocks, uint count,
                           uint wants_squares, global real *restrict result LEVEL_DATA) {
    ulong row = first_row + get_global_id(0);
    if (row >= end_row)
        return;
    real squares = 0;
    for (uint first = 0; first < count; first += AT_ONCE_BLOCKS) {
        global const real *current_blocks = coef_blocks + (ulong)first * (columns + 1);
        real sums[AT_ONCE_BLOCKS];
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE_BLOCKS; i++)
            sums[i] = current_blocks[i * (columns + 1)];
        add_predictors(x + gs_row_start(row, columns), 0, 1, columns, current_blocks, columns + 1,
                       AT_ONCE_BLOCKS, sums);
        GS_UNROLL
        for (uint i = 0; i < AT_ONCE_BLOCKS; i++) {
            if (GS_TERMS && first + i < count)
                sums[i] += row_effect(LEVELS, row, first + i);
            squares += sums[i] * sums[i];
            if (!wants_squares && first + i < count)
                result[gs_row_start(row, count) + (first + i) * GS_TILE_ROWS] = sums[i];
        }
    }
    if (wants_squares)
        result[row] = squares;
}
