/* A work-group writes each root's unit vector, in the rows and the column that the poles name. */
#include "kernels/linalg/secular.h"

/* A left singular vector is the matrix times the right one. Its first pole, 0, has z's row. */
GS_INLINE real component(gs_secular_job job, global const real *table, uint i, uint root) {
    real x = ENTRY(GS_WEIGHT, i) / POLE_LESS_ROOT(i, root);
    return !job.is_left ? x : i == 0 ? -1 : ENTRY(GS_POLE, i) * x;
}

GS_KERNEL void secular_vectors(gs_secular_job job, global const real *table, global real *vectors) {
    local real slots[GS_GROUP_SIZE];
    uint root = get_group_id(0), item = get_local_id(0);
    real largest = 0, squares = 0;
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE)
        largest = fmax(largest, fabs(component(job, table, i, root)));
    real scale = 1 / gs_unit_for(gs_group_maximum(slots, largest));
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE) {
        real x = component(job, table, i, root) * scale;
        squares += x * x;
    }
    scale /= sqrt(gs_group_sum(slots, squares));
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE)
        vectors[gs_entry(&job.vectors, 0, (uint)ENTRY(GS_PLACE, i), (uint)ENTRY(GS_PLACE, root))] =
            component(job, table, i, root) * scale;
}
