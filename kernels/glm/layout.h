/* How a GLM's data, parameters and results lie in memory, on both back ends.
 *
 * X is in the tiles of kernels/design/tiles.h, without its constant column. Any other array with
 * several values for each row, such as the linear predictors of a softmax family, is tiled in the
 * same way.
 *
 * A coefficient block is the coefficient of the constant, then one for each column. A parameter
 * vector, or just a vector, is a coefficient block for each linear predictor, followed by its row
 * parameters. Those are the `parameter` and `lower` of gs_row_input (kernels/math/glm/row.h). With
 * cutpoints, they are `parameter`, `lower` and `upper` for each class. In a pass over folds, the
 * vector's subset comes last.
 *
 * For each vector, a pass gives these totals: the value, which is minus half the deviance, its
 * derivatives by each coefficient block, and its derivatives by the auxiliary parameters. */
#ifndef GS_KERNELS_GLM_LAYOUT_H
#define GS_KERNELS_GLM_LAYOUT_H

#include "kernels/common/launch.h"
#include "kernels/design/tiles.h"
#include "kernels/math/real.h"

/* The number of subgroups in a work-group, where a subgroup has a work-item for each row of a
 * tile. */
#define GS_TILE_SUBGROUPS (GS_GROUP_SIZE / GS_TILE_ROWS)

/* Indices into a pass's totals for one vector. */
#define GS_VALUE_TOTAL 0
#define GS_CONSTANT_TOTAL 1
#define GS_COLUMN_TOTALS 2

#define GS_CLASS_PARAMETERS 3
#define GS_ROW_PARAMETERS(cutpoints) ((cutpoints) ? GS_CLASS_PARAMETERS * ((cutpoints) + 1) : 2)

/* For cross-validation, each row is in a fold, numbered from 1. A subset of the rows is k for all
 * but fold k, -k for fold k alone, or 0 for all. */
GS_INLINE bool gs_is_in_subset(real fold, real subset) {
    return (fold == (subset < 0 ? -subset : subset)) == (subset < 0);
}

/* X'WX, with the constant as column 0, is computed in square submatrices. Those on and below the
 * diagonal are numbered row by row. For X'V, where V has `vectors` columns, all the submatrices are
 * numbered row by row. */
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
