/* How a GLM's data and results lie in memory, on both back ends.
 *
 * X is cut into tiles of GS_TILE_ROWS rows, and each tile is stored column by column: a run of rows
 * is one SIMD load or one coalesced read, and a whole tile is contiguous. The constant column is
 * not stored. Whatever else has several values a row, such as a multinomial's predictors, lies the
 * same way. Rows past the last are zero.
 *
 * A block of coefficients is the constant's, then one per column. A vector is a block for each
 * linear predictor, then its settings. Those are the `setting` and `lower` of
 * kernels/math/glm/row.h, or for an ordinal model those two and `upper` for each class.
 *
 * A pass gives, for each vector, the value and then its derivatives: by each block, then by each
 * extra parameter. */
#ifndef GS_KERNELS_GLM_LAYOUT_H
#define GS_KERNELS_GLM_LAYOUT_H

#include "kernels/common/shape.h"
#include "kernels/design/tiles.h"
#include "kernels/math/real.h"

#define GS_TILE_SUBGROUPS                                                                          \
    (GS_GROUP_SIZE / GS_TILE_ROWS) /* of a work-group, that each span a tile */

/* Places in a pass's totals for one vector. */
#define GS_VALUE_TOTAL 0
#define GS_CONSTANT_TOTAL 1
#define GS_COLUMN_TOTALS 2

#define GS_CLASS_PARAMETERS 3
#define GS_ROW_PARAMETERS(cutpoints) ((cutpoints) ? GS_CLASS_PARAMETERS * ((cutpoints) + 1) : 2)

/* X'WX, with the constant as column 0, is computed in square blocks. Those on and below the
 * diagonal are numbered row by row. So are all the blocks of X'V, if V has `vectors` columns. */
typedef struct {
    uint32_t row, column;
} gs_submatrix_position;

GS_INLINE gs_submatrix_position gs_locate_submatrix(uint32_t number, uint32_t dim,
                                                    uint32_t vectors) {
    if (vectors) {
        uint32_t across = (vectors + dim - 1) / dim;
        gs_submatrix_position position = {number / across, number % across};
        return position;
    }
    gs_submatrix_position position = {0, number};
    while (position.column > position.row) {
        position.row++;
        position.column -= position.row;
    }
    return position;
}

#endif
