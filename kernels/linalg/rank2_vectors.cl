/* A step of the reduction to tridiagonal form. Reflecting a symmetric A from both sides subtracts
 * v w' + w v', where w = y - (v'y / 2) v and y = A v.
 *
 * `left` has v in its first column, and is left with v and w. `right` has y there, and is left with
 * w and v. A work-group takes a matrix. */
#include "kernels/linalg/subgroup.h"

GS_KERNEL void rank2_vectors(gs_step_job job, global real *left, global real *right) {
    local real slots[GS_GROUP_SIZE];
    ulong matrix = get_group_id(0);
    uint length = job.operands[0].rows;
    left += gs_entry(&job.operands[0], matrix, 0, 0);
    right += gs_entry(&job.operands[1], matrix, 0, 0);
    long step = job.operands[1].row_step;
    real product = 0, v[GS_SWEEP_BATCH], y[GS_SWEEP_BATCH];
    GS_SWEEP(0, length, (v[k] = left[i], y[k] = right[i * step]), product += v[k] * y[k])
    product = gs_group_sum(slots, product);
    GS_SWEEP(0, length, (v[k] = left[i], y[k] = right[i * step]), {
        left[i + job.operands[0].column_step] = right[i * step] = y[k] - product / 2 * v[k];
        right[i * step + job.operands[1].column_step] = v[k];
    })
}
