/* Computes the normalised eigenvector or singular vector for each root of the secular equation,
 * with one work-group per root. GS_POLE_INDEX gives the row of each component, and the column of
 * each vector. */
#include "kernels/linalg/secular.h"

/* Component i of a vector, before normalising. A left singular vector is the matrix times the right
 * one. In an SVD, the first pole is 0, and corresponds to the row that holds z. */
GS_INLINE real component(gs_secular_job job, global const real *table, uint i, uint root) {
    real x = ENTRY(GS_WEIGHT, i) / POLE_MINUS_ROOT(i, root);
    return !job.is_left ? x : i == 0 ? -1 : ENTRY(GS_POLE, i) * x;
}

GS_KERNEL void secular_vectors(gs_secular_job job, global const real *table, global real *vectors) {
    local real slots[GS_GROUP_SIZE];
    uint root = get_group_id(0), item = get_local_id(0);
    real max_abs = 0, squares = 0;
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE)
        max_abs = fmax(max_abs, fabs(component(job, table, i, root)));
    real scale = 1 / gs_floor_power_of_two(gs_group_maximum(slots, max_abs));
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE) {
        real x = component(job, table, i, root) * scale;
        squares += x * x;
    }
    scale /= sqrt(gs_group_sum(slots, squares));
    for (uint i = item; i < job.poles; i += GS_GROUP_SIZE)
        vectors[gs_entry(&job.vectors, 0, (uint)ENTRY(GS_POLE_INDEX, i),
                         (uint)ENTRY(GS_POLE_INDEX, root))] =
            component(job, table, i, root) * scale;
}
