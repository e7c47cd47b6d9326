/* Finds the roots of the secular equation, with one subgroup per root.
 *
 * It bisects on the bit pattern of the shift, which takes a fixed number of steps and always
 * converges. The first trial, halfway to the next pole, determines which pole is nearer.
 */
#include "kernels/linalg/secular.h"

#if GS_SINGLE
#define TO_BITS as_uint
#define FROM_BITS(bits) as_float((uint)(bits))
#define STEPS 32
#else
#define TO_BITS as_ulong
#define FROM_BITS as_double
#define STEPS 64
#endif

/* An upper bound on the shift of the last root. */
#define MAX_SHIFT 64

GS_KERNEL void secular_roots(gs_secular_job job, global real *table) {
    local real slots[GS_GROUP_SIZE];
    gs_subgroup subgroup = gs_subgroup_of(GS_ROOT_LANE_BITS, true);
    uint subgroup_index = get_group_id(0) * subgroup.subgroups + subgroup.index,
         root = min(subgroup_index, job.poles - 1);
    bool is_last = root == job.poles - 1;
    real origin = ENTRY(GS_POLE, root), next = ENTRY(GS_POLE, is_last ? root : root + 1), sign = 1;
    real max_shift = is_last ? MAX_SHIFT : gs_pole_gap(next, origin, job.is_svd) / 2;
    ulong low = TO_BITS(gs_floor_power_of_two(0)), high = TO_BITS(max_shift);
    for (uint step = 0; step < STEPS; step++) {
        ulong middle = step == 0 ? high : low + (high - low) / 2;
        real shift = sign * FROM_BITS(middle), sum = 0;
        for (uint i = subgroup.member; i < job.poles; i += 1 << subgroup.bits) {
            real z = ENTRY(GS_WEIGHT, i);
            sum += z * z / (gs_pole_gap(ENTRY(GS_POLE, i), origin, job.is_svd) - shift);
        }
        bool shift_is_too_small = sign * (1 + gs_subgroup_sum(subgroup, slots, sum)) < 0;
        bool switches_origin = shift_is_too_small && step == 0;
        origin = switches_origin ? next : origin;
        sign = switches_origin ? -1 : sign;
        low = shift_is_too_small && !switches_origin ? middle : low;
        high = shift_is_too_small ? high : middle;
    }
    if (subgroup_index == root && subgroup.member == 0) {
        ENTRY(GS_ORIGIN, root) = origin;
        ENTRY(GS_SHIFT, root) = sign * FROM_BITS(high);
    }
}
