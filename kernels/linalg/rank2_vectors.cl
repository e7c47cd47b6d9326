/* Computes the vectors of the rank-2 update in one step of tridiagonalisation, with one work-group
 * per matrix.
 *
 * Reflecting a symmetric A from both sides subtracts v w' + w v', where w = y - (v'y / 2) v and
 * y = A v. On entry, the first column of `left` is v, and that of `right` is y. On exit, `left` is
 * [v w] and `right` is [w v].
 */
#include "kernels/linalg/subgroup.h"

GS_KERNEL void rank2_vectors(gs_step_job job, global real *left, global real *right) {
    local real slots[GS_GROUP_SIZE];
    ulong matrix = get_group_id(0);
    uint length = job.operands[0].rows;
    left += gs_entry(&job.operands[0], matrix, 0, 0);
    right += gs_entry(&job.operands[1], matrix, 0, 0);
    long stride = job.operands[1].row_stride;
    real product = 0, v[GS_LOAD_BATCH], y[GS_LOAD_BATCH];
    GS_FOR_EACH_BATCHED(0, length, (v[k] = left[i], y[k] = right[i * stride]),
                        product += v[k] * y[k])
    product = gs_group_sum(slots, product);
    GS_FOR_EACH_BATCHED(0, length, (v[k] = left[i], y[k] = right[i * stride]), {
        left[i + job.operands[0].column_stride] = right[i * stride] = y[k] - product / 2 * v[k];
        right[i * stride + job.operands[1].column_stride] = v[k];
    })
}
