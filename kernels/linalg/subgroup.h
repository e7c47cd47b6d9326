/* Sums and maxima across work-items, in a fixed order.
 *
 * Every work-item of the group must make the call, and each receives the result. `slots` is local
 * scratch with one element per work-item, and may be reused on return.
 */
#ifndef GS_KERNELS_LINALG_SUBGROUP_H
#define GS_KERNELS_LINALG_SUBGROUP_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

/* A work-group loops over an array with several loads in flight. Each work-item runs `fetch` for a
 * batch of its indices `i`, and then `use` for the same batch. `k` is the position within the
 * batch. */
#define GS_LOAD_BATCH 8
#define GS_FOR_EACH_BATCHED(start, length, fetch, use)                                             \
    for (uint batch_start = (start) + get_local_id(0); batch_start < (length);                     \
         batch_start += GS_LOAD_BATCH * GS_GROUP_SIZE) {                                           \
        GS_UNROLL_VARIANT                                                                          \
        for (uint k = 0; k < GS_LOAD_BATCH; k++) {                                                 \
            uint i = batch_start + k * GS_GROUP_SIZE < (length) ? batch_start + k * GS_GROUP_SIZE  \
                                                                : batch_start;                     \
            fetch;                                                                                 \
        }                                                                                          \
        GS_UNROLL_VARIANT                                                                          \
        for (uint k = 0, i = batch_start; k < GS_LOAD_BATCH; k++, i += GS_GROUP_SIZE)              \
            if (i < (length)) {                                                                    \
                use;                                                                               \
            }                                                                                      \
    }

/* A subgroup is 2^bits work-items that cooperate, whatever the hardware's warp size. Its members
 * are either adjacent, or interleaved with the other subgroups. `member` is this work-item's index
 * in its subgroup, and `index` is the subgroup's index in the work-group. */
typedef struct {
    uint bits, spacing;
    uint member, index, subgroups;
} gs_subgroup;

GS_INLINE gs_subgroup gs_subgroup_of(uint bits, bool adjacent) {
    uint item = get_local_id(0), subgroups = GS_GROUP_SIZE >> bits;
    gs_subgroup subgroup = {bits, adjacent ? 1 : subgroups,
                            adjacent ? item & ((1 << bits) - 1) : item >> (GS_GROUP_BITS - bits),
                            adjacent ? item >> bits : item & (subgroups - 1), subgroups};
    return subgroup;
}

GS_INLINE number gs_subgroup_reduce(gs_subgroup subgroup, local number *slots, number x,
                                    bool takes_maximum) {
    uint item = get_local_id(0);
    slots[item] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint offset = (1 << subgroup.bits) / 2; offset > 0; offset /= 2) {
        if (subgroup.member < offset) {
            number other = slots[item + offset * subgroup.spacing];
            slots[item] = x = takes_maximum ? gs_maximum(x, other) : gs_add(x, other);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    x = slots[item - subgroup.member * subgroup.spacing];
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
}

GS_INLINE number gs_subgroup_sum(gs_subgroup subgroup, local number *slots, number x) {
    return gs_subgroup_reduce(subgroup, slots, x, false);
}

GS_INLINE number gs_group_sum(local number *slots, number x) {
    return gs_subgroup_reduce(gs_subgroup_of(GS_GROUP_BITS, true), slots, x, false);
}

GS_INLINE number gs_group_maximum(local number *slots, number x) {
    return gs_subgroup_reduce(gs_subgroup_of(GS_GROUP_BITS, true), slots, x, true);
}

#endif
