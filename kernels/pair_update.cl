/* A step of the reduction to tridiagonal form. Reflecting a symmetric A from both sides subtracts
 * v w' + w v', where w = y - (v'y / 2) v and y = A v.
 *
 * `left` has v in its first column, and is left with v and w. `right` has y there, and is left with
 * w and v. A work-group takes a matrix. */
#include "kernels/linalg/team.h"

GS_KERNEL void pair_update(gs_step_job job, global real *left, global real *right) {
    local real slots[GS_GROUP_SIZE];
    ulong matrix = get_group_id(0);
    uint length = job.operands[0].rows;
    global real *v = left + gs_entry(&job.operands[0], matrix, 0, 0);
    real product = 0;
    for (uint i = get_local_id(0); i < length; i += GS_GROUP_SIZE)
        product += v[i] * right[gs_entry(&job.operands[1], matrix, i, 0)];
    product = gs_group_sum(slots, product);
    for (uint i = get_local_id(0); i < length; i += GS_GROUP_SIZE) {
        long at = gs_entry(&job.operands[1], matrix, i, 0);
        real own = v[i], w = right[at] - product / 2 * own;
        left[gs_entry(&job.operands[0], matrix, i, 1)] = w;
        right[at] = w;
        right[at + job.operands[1].column_step] = own;
    }
}
