/* Replaces the secular equation's z by the vector for which the computed roots are exact. As Gu and
 * Eisenstat showed, the eigenvectors then come out orthogonal however close the roots are. */
#include "kernels/linalg/secular.h"

GS_KERNEL void secular_weights(gs_secular_job job, global real *table) {
    local real slots[GS_GROUP_SIZE];
    gs_subgroup subgroup = gs_subgroup_of(GS_ROOT_LANE_BITS, true);
    uint subgroup_index = get_group_id(0) * subgroup.subgroups + subgroup.index,
         i = min(subgroup_index, job.poles - 1);
    real product = 1, pole = ENTRY(GS_POLE, i);
    for (uint root = subgroup.member; root < job.poles; root += 1 << subgroup.bits)
        product *= POLE_MINUS_ROOT(i, root) /
                   (root == i ? -1 : gs_pole_gap(pole, ENTRY(GS_POLE, root), job.is_svd));
    slots[get_local_id(0)] = product;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (subgroup_index != i || subgroup.member != 0)
        return;
    for (uint member = 1; member < 1 << subgroup.bits; member++)
        product *= slots[get_local_id(0) + member];
    ENTRY(GS_WEIGHT, i) = copysign(sqrt(product), ENTRY(GS_WEIGHT, i));
}
