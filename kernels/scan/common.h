/* What the scan kernels share: one step of a scan, and a scan across a team of work-items. */
#ifndef GS_KERNELS_SCAN_COMMON_H
#define GS_KERNELS_SCAN_COMMON_H

#include "kernels/array/fold_traits.h"

GS_INLINE gs_state extend(const gs_scan_job *job, gs_state state, number x) {
    return gs_extend(FOLD, SKIP_NAN, state, x, 0, 0);
}

GS_INLINE number scan_step(const gs_scan_job *job, gs_state *state, number x) {
    return gs_scan_step(FOLD, SKIP_NAN, job->exclusive, state, x);
}

/* The fields that a scan's fold uses, as 32-bit words, so that no others are moved. */
#define WORDS (FOLD == GS_FOLD_PRODUCT || FOLD == GS_FOLD_LOG_SUM ? 4 : 2)

typedef union {
    uint word[GS_BOARD_WORDS];
    total wide;
    number level;
    struct {
        total unused;
        union {
            number level;
            long count;
        };
    } second;
} packed_state;

GS_INLINE packed_state pack(const gs_scan_job *job, gs_state state) {
    packed_state packed = {{0, 0, 0, 0}};
    if (FOLD == GS_FOLD_MAX || FOLD == GS_FOLD_MIN)
        packed.level = state.level;
    else
        packed.wide = state.wide;
    if (FOLD == GS_FOLD_PRODUCT)
        packed.second.count = state.count;
    if (FOLD == GS_FOLD_LOG_SUM)
        packed.second.level = state.level;
    return packed;
}

GS_INLINE gs_state unpack(const gs_scan_job *job, packed_state packed) {
    gs_state state = {packed.wide, FOLD == GS_FOLD_LOG_SUM ? packed.second.level : packed.level,
                      FOLD == GS_FOLD_PRODUCT ? packed.second.count : 0};
    return state;
}

#if GS_NVIDIA
#define WARP 32
#define TEAM_SLOTS (GS_GROUP_SIZE / WARP)
#else
#define TEAM_SLOTS GS_GROUP_SIZE
#endif

typedef struct {
    uint word[GS_BOARD_WORDS][TEAM_SLOTS];
} team_memory;

GS_INLINE void share(const gs_scan_job *job, local team_memory *memory, uint slot, gs_state state) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_BOARD_WORDS; i++)
        if (i < WORDS)
            memory->word[i][slot] = packed.word[i];
}

GS_INLINE gs_state shared_state(const gs_scan_job *job, local const team_memory *memory,
                                uint slot) {
    packed_state packed;
    GS_UNROLL
    for (int i = 0; i < GS_BOARD_WORDS; i++)
        packed.word[i] = i < WORDS ? memory->word[i][slot] : 0;
    return unpack(job, packed);
}

#if GS_NVIDIA
/* The state that another lane of the warp holds. */
GS_INLINE gs_state from_lane(const gs_scan_job *job, gs_state state, uint lane) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_BOARD_WORDS; i++)
        if (i < WORDS)
            __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;"
                             : "+r"(packed.word[i])
                             : "r"(lane));
    return unpack(job, packed);
}

/* An inclusive scan of each `width` neighbouring lanes. */
GS_INLINE gs_state scan_lanes(const gs_scan_job *job, gs_state state, uint width) {
    uint lane = get_local_id(0) % WARP;
    for (uint span = 1; span < width; span *= 2) {
        gs_state longer = gs_join(FOLD, from_lane(job, state, lane - span), state);
        state = gs_choose_state((lane & (width - 1)) >= span, longer, state);
    }
    return state;
}

GS_INLINE gs_state scan_team(const gs_scan_job *job, gs_state state, uint team,
                             local team_memory *memory) {
    uint item = get_local_id(0), lane = item % WARP, warp = item / WARP;
    uint width = min(team, (uint)WARP), warps = team / WARP;
    state = scan_lanes(job, state, width);
    gs_state before =
        gs_choose_state(lane & (width - 1), from_lane(job, state, lane - 1), gs_empty_state(FOLD));
    if (warps < 2)
        return before;
    if (lane == WARP - 1)
        share(job, memory, warp, state);
    barrier(CLK_LOCAL_MEM_FENCE);
    state = scan_lanes(job, shared_state(job, memory, lane % TEAM_SLOTS), warps);
    state = gs_join(FOLD, from_lane(job, state, warp - 1), before);
    return gs_choose_state(warp & (warps - 1), state, before);
}
#else
/* The joined states of a team's earlier members. A team is a power of two of neighbouring
 * work-items, and the whole group calls this. A barrier must come before `memory` is used again. */
GS_INLINE gs_state scan_team(const gs_scan_job *job, gs_state state, uint team,
                             local team_memory *memory) {
    uint item = get_local_id(0), member = item & (team - 1);
    for (uint span = 1; span < team; span *= 2) {
        share(job, memory, item, state);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member >= span)
            state = gs_join(FOLD, shared_state(job, memory, item - span), state);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    share(job, memory, item, state);
    barrier(CLK_LOCAL_MEM_FENCE);
    /* Every work-item reads, since PoCL's compiler gets a branch here wrong once it is inlined. */
    gs_state before = shared_state(job, memory, (item - 1) % GS_GROUP_SIZE);
    return gs_choose_state(member > 0, before, gs_empty_state(FOLD));
}
#endif

#endif
