/* Computes the Householder vector v of a vector x, with one work-group per matrix.
 *
 * It writes v to `v`, and also to `copy` unless that is null. `image` receives the first entry of
 * the reflected x, and may be the same address as x's first entry.
 */
#include "kernels/linalg/householder.h"

GS_KERNEL void make_reflector(gs_step_job job, global const real *x, global real *image,
                              global real *v, global real *copy) {
    local real slots[GS_GROUP_SIZE];
    ulong matrix = get_group_id(0);
    uint length = job.operands[0].rows;
    long stride = job.operands[0].row_stride;
    x += gs_entry(&job.operands[0], matrix, 0, 0);
    real first = x[0], unit, squares = gs_tail_sum_squares(x, stride, length, slots, &unit);
    real scale = 1 / unit;
    gs_householder h = gs_make_householder(first * scale, squares);
    barrier(CLK_GLOBAL_MEM_FENCE);
    real loaded[GS_LOAD_BATCH];
    GS_FOR_EACH_BATCHED(0, length, loaded[k] = x[i * stride], {
        real entry = (i == 0 ? h.head : loaded[k] * scale) * h.factor;
        v[gs_entry(&job.operands[2], matrix, i, 0)] = entry;
        if (copy)
            copy[gs_entry(&job.operands[3], matrix, i, 0)] = entry;
    })
    if (get_local_id(0) == 0)
        image[gs_entry(&job.operands[1], matrix, 0, 0)] = h.image * unit;
}
