/* The pass over the rows that a mixed model's sampler makes (csrc/models/glmm/sample/rows.h). */
#ifndef GS_KERNELS_GLMM_ROWS_H
#define GS_KERNELS_GLMM_ROWS_H

#include "kernels/design/lanes.h"
#include "kernels/glm/layout.h"

/* Writes each row's score, at a dispersion of 1. */
#define GS_SCORE_PASS 0
/* Likewise, and keeps the first lane's expected weights. */
#define GS_WEIGHT_PASS 1
/* The score is minus the kept weight times the predictor, which has no offset. That multiplies each
 * lane by minus the curvature. */
#define GS_CURVATURE_PASS 2

/* The columns whose sums a work-item keeps in registers. Any others are read a second time. */
#define GS_HELD_COLUMNS 12

/* The arrays by row are padded with copies of the last row, to `padded_rows`. X is in tiles. A
 * *gather* adds to each row's predictor one row of the table, which for all but the first `plain`
 * gathers is multiplied by a value. */
typedef struct {
    uint32_t kind, width, rows, padded_rows, columns, gathers, plain, has_cutpoints;
    /* Rows of the table. The coefficients are the constant and then X's. `aux_row` is 0 if the row
     * function has no aux. */
    uint32_t coefficient_row, parameter_row, score_row, aux_row;
    gs_lane_sums sums; /* the totals of kernels/glm/layout.h, without aux */
} gs_rows_job;

#endif
