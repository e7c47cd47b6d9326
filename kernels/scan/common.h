/* Shared by the scan kernels: one step of a scan, and a scan across a subgroup of work-items.
 * kernels/array/jobs.h defines lines, chunks and subgroups, and kernels/math/folds.h defines folds
 * and their states. The total of some elements is their state, whatever the fold. */
#ifndef GS_KERNELS_SCAN_COMMON_H
#define GS_KERNELS_SCAN_COMMON_H

#include "kernels/array/fold_traits.h"

GS_INLINE gs_fold_state accumulate(const gs_scan_job *job, gs_fold_state state, number x) {
    return gs_accumulate(FOLD, SKIP_NAN, state, x, 0, 0);
}

GS_INLINE number scan_step(const gs_scan_job *job, gs_fold_state *state, number x) {
    return gs_scan_step(FOLD, SKIP_NAN, job->exclusive, state, x);
}

/* A packed state holds only the fields that the fold uses, as WORDS words of 32 bits. */
#define WORDS (FOLD == GS_FOLD_PRODUCT || FOLD == GS_FOLD_LOG_SUM ? 4 : 2)

typedef union {
    uint word[GS_LOOKBACK_WORDS];
    total accumulator;
    number value;
    struct {
        total unused;
        union {
            number value;
            long count;
        };
    } second;
} packed_state;

GS_INLINE packed_state pack(const gs_scan_job *job, gs_fold_state state) {
    packed_state packed = {{0, 0, 0, 0}};
    if (FOLD == GS_FOLD_MAX || FOLD == GS_FOLD_MIN)
        packed.value = state.value;
    else
        packed.accumulator = state.accumulator;
    if (FOLD == GS_FOLD_PRODUCT)
        packed.second.count = state.count;
    if (FOLD == GS_FOLD_LOG_SUM)
        packed.second.value = state.value;
    return packed;
}

GS_INLINE gs_fold_state unpack(const gs_scan_job *job, packed_state packed) {
    gs_fold_state state = {packed.accumulator,
                           FOLD == GS_FOLD_LOG_SUM ? packed.second.value : packed.value,
                           FOLD == GS_FOLD_PRODUCT ? packed.second.count : 0};
    return state;
}

#if GS_NVIDIA
#define WARP 32
#define SUBGROUP_SLOTS (GS_GROUP_SIZE / WARP)
#else
#define SUBGROUP_SLOTS GS_GROUP_SIZE
#endif

typedef struct {
    uint word[GS_LOOKBACK_WORDS][SUBGROUP_SLOTS];
} subgroup_memory;

GS_INLINE void store_shared(const gs_scan_job *job, local subgroup_memory *memory, uint slot,
                            gs_fold_state state) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_LOOKBACK_WORDS; i++)
        if (i < WORDS)
            memory->word[i][slot] = packed.word[i];
}

GS_INLINE gs_fold_state load_shared(const gs_scan_job *job, local const subgroup_memory *memory,
                                    uint slot) {
    packed_state packed;
    GS_UNROLL
    for (int i = 0; i < GS_LOOKBACK_WORDS; i++)
        packed.word[i] = i < WORDS ? memory->word[i][slot] : 0;
    return unpack(job, packed);
}

#if GS_NVIDIA
/* Returns the state held by another lane of the warp. */
GS_INLINE gs_fold_state from_lane(const gs_scan_job *job, gs_fold_state state, uint lane) {
    packed_state packed = pack(job, state);
    GS_UNROLL
    for (int i = 0; i < GS_LOOKBACK_WORDS; i++)
        if (i < WORDS)
            __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;"
                             : "+r"(packed.word[i])
                             : "r"(lane));
    return unpack(job, packed);
}

/* An inclusive scan within each set of `width` adjacent lanes. */
GS_INLINE gs_fold_state scan_lanes(const gs_scan_job *job, gs_fold_state state, uint width) {
    uint lane = get_local_id(0) % WARP;
    for (uint offset = 1; offset < width; offset *= 2) {
        gs_fold_state merged = gs_merge_states(FOLD, from_lane(job, state, lane - offset), state);
        state = gs_select_state((lane & (width - 1)) >= offset, merged, state);
    }
    return state;
}

/* An exclusive scan across each subgroup, by warp shuffles. See the portable version below. */
GS_INLINE gs_fold_state scan_subgroup(const gs_scan_job *job, gs_fold_state state,
                                      uint subgroup_size, local subgroup_memory *memory) {
    uint item = get_local_id(0), lane = item % WARP, warp = item / WARP;
    uint width = min(subgroup_size, (uint)WARP), warps = subgroup_size / WARP;
    state = scan_lanes(job, state, width);
    gs_fold_state prefix =
        gs_select_state(lane & (width - 1), from_lane(job, state, lane - 1), gs_empty_state(FOLD));
    if (warps < 2)
        return prefix;
    if (lane == WARP - 1)
        store_shared(job, memory, warp, state);
    barrier(CLK_LOCAL_MEM_FENCE);
    state = scan_lanes(job, load_shared(job, memory, lane % SUBGROUP_SLOTS), warps);
    state = gs_merge_states(FOLD, from_lane(job, state, warp - 1), prefix);
    return gs_select_state(warp & (warps - 1), state, prefix);
}
#else
/* An exclusive scan across each subgroup: returns the merged states of the earlier members.
 *
 * A subgroup is a power-of-two number of adjacent work-items. Every work-item of the group must
 * call this, and a barrier must come before `memory` is used again.
 */
GS_INLINE gs_fold_state scan_subgroup(const gs_scan_job *job, gs_fold_state state,
                                      uint subgroup_size, local subgroup_memory *memory) {
    uint item = get_local_id(0), member = item & (subgroup_size - 1);
    for (uint offset = 1; offset < subgroup_size; offset *= 2) {
        store_shared(job, memory, item, state);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member >= offset)
            state = gs_merge_states(FOLD, load_shared(job, memory, item - offset), state);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    store_shared(job, memory, item, state);
    barrier(CLK_LOCAL_MEM_FENCE);
    /* Every work-item reads, because PoCL miscompiles a branch here when the function is
     * inlined. */
    gs_fold_state prefix = load_shared(job, memory, (item - 1) % GS_GROUP_SIZE);
    return gs_select_state(member > 0, prefix, gs_empty_state(FOLD));
}
#endif

#endif
