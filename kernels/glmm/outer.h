/* The terms of the sums of csrc/design/groups/cells.h, for one column on the left. */
#ifndef GS_KERNELS_GLMM_OUTER_H
#define GS_KERNELS_GLMM_OUTER_H

#include "kernels/absorb/jobs.h"

typedef struct {
    uint32_t left_step, left_column, right_step, right_first, width;
} gs_outer_job;

/* Any of the three arrays may be null, which stands for ones. */
GS_INLINE real gs_outer_term(gs_outer_job job, GS_ON_DEVICE const real *scales,
                             GS_ON_DEVICE const real *left, GS_ON_DEVICE const real *right,
                             uint64_t row, uint32_t column) {
    return (scales ? scales[row] : 1) * (left ? left[row * job.left_step + job.left_column] : 1) *
           (right ? right[row * job.right_step + job.right_first + column] : 1);
}

#endif
