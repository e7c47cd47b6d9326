/* Finds the reflection of a vector x, by one work-group for each matrix. It writes v twice, if
 * there is a second place for it, and x's image, which may replace x's first entry. */
#include "kernels/linalg/householder.h"

GS_KERNEL void make_reflector(gs_step_job job, global const real *x, global real *image,
                              global real *v, global real *copy) {
    local real slots[GS_GROUP_SIZE];
    ulong matrix = get_group_id(0);
    uint length = job.operands[0].rows;
    long step = job.operands[0].row_step;
    x += gs_entry(&job.operands[0], matrix, 0, 0);
    real first = x[0], unit, squares = gs_measure_tail(x, step, length, slots, &unit);
    real scale = 1 / unit;
    gs_reflection h = gs_reflect(first * scale, squares);
    barrier(CLK_GLOBAL_MEM_FENCE);
    real own[GS_SWEEP_BATCH];
    GS_SWEEP(0, length, own[k] = x[i * step], {
        real entry = (i == 0 ? h.head : own[k] * scale) * h.factor;
        v[gs_entry(&job.operands[2], matrix, i, 0)] = entry;
        if (copy)
            copy[gs_entry(&job.operands[3], matrix, i, 0)] = entry;
    })
    if (get_local_id(0) == 0)
        image[gs_entry(&job.operands[1], matrix, 0, 0)] = h.image * unit;
}
