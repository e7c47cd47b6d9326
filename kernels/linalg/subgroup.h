/* Sums and maxima over the work-items of a group, in a fixed order. Every work-item must call, and
 * each gets the result. `slots` has a place for each, and is free again on return. */
#ifndef GS_KERNELS_LINALG_SUBGROUP_H
#define GS_KERNELS_LINALG_SUBGROUP_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

/* A group goes along a vector with several loads in flight. For each of a work-item's places `i` it
 * runs `fetch`, and when a batch of those is done `use`. `k` is the place's number in its batch. */
#define GS_SWEEP_BATCH 8
#define GS_SWEEP(start, length, fetch, use)                                                        \
    for (uint at = (start) + get_local_id(0); at < (length);                                       \
         at += GS_SWEEP_BATCH * GS_GROUP_SIZE) {                                                   \
        GS_UNROLL_VARIANT                                                                          \
        for (uint k = 0; k < GS_SWEEP_BATCH; k++) {                                                \
            uint i = at + k * GS_GROUP_SIZE < (length) ? at + k * GS_GROUP_SIZE : at;              \
            fetch;                                                                                 \
        }                                                                                          \
        GS_UNROLL_VARIANT                                                                          \
        for (uint k = 0, i = at; k < GS_SWEEP_BATCH; k++, i += GS_GROUP_SIZE)                      \
            if (i < (length)) {                                                                    \
                use;                                                                               \
            }                                                                                      \
    }

/* A team has 2^bits members. They are neighbours, or else the teams are interleaved. */
typedef struct {
    uint bits, spacing;
    uint member, number, teams;
} gs_team;

GS_INLINE gs_team gs_join_team(uint bits, bool adjacent) {
    uint item = get_local_id(0), teams = GS_GROUP_SIZE >> bits;
    gs_team team = {bits, adjacent ? 1 : teams,
                    adjacent ? item & ((1 << bits) - 1) : item >> (GS_GROUP_BITS - bits),
                    adjacent ? item >> bits : item & (teams - 1), teams};
    return team;
}

GS_INLINE number gs_team_fold(gs_team team, local number *slots, number x, bool takes_maximum) {
    uint item = get_local_id(0);
    slots[item] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint span = (1 << team.bits) / 2; span > 0; span /= 2) {
        if (team.member < span) {
            number other = slots[item + span * team.spacing];
            slots[item] = x = takes_maximum ? gs_maximum(x, other) : gs_add(x, other);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    x = slots[item - team.member * team.spacing];
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
}

GS_INLINE number gs_team_sum(gs_team team, local number *slots, number x) {
    return gs_team_fold(team, slots, x, false);
}

GS_INLINE number gs_group_sum(local number *slots, number x) {
    return gs_team_fold(gs_join_team(GS_GROUP_BITS, true), slots, x, false);
}

GS_INLINE number gs_group_maximum(local number *slots, number x) {
    return gs_team_fold(gs_join_team(GS_GROUP_BITS, true), slots, x, true);
}

#endif
