/* Reduces each line to a statistic. jobs.h defines lines and subgroups, and kernels/math/folds.h
 * defines folds and their states.
 *
 * A subgroup of work-items folds one chunk of one line, and merges its members' states in a fixed
 * tree. If lines have several chunks, a second stage merges the chunks' states in the same way.
 * Very long lines take several launches of the first stage, each of which merges its states into
 * those of the previous launch.
 */
#include "kernels/array/fold_traits.h"
#include "kernels/math/finalize.h"

/* Folds one member's share of the elements from `first` to `end`. It loads batches of quads (four
 * consecutive elements) while it can, then batches of single elements, and then the remainder. */
GS_INLINE gs_fold_state fold_elements(const gs_reduce_job *job, global const void *source,
                                      long start, long first, long end, uint member,
                                      number centre) {
    uint subgroup_size = 1 << job->subgroup_bits;
    gs_fold_state state = gs_empty_state(FOLD);
    number x[BATCH];
    for (; job->aligned && first + BATCH * subgroup_size <= end; first += BATCH * subgroup_size) {
        long index = first + GS_QUAD * member;
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i += GS_QUAD)
            load_quad(SOURCE, source, start + index + i * subgroup_size, x + i);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            state = gs_accumulate(FOLD, SKIP_NAN, state, x[i],
                                  index + (i - i % GS_QUAD) * subgroup_size + i % GS_QUAD, centre);
    }
    long stride = job->source.stride;
    for (; first + BATCH * subgroup_size <= end; first += BATCH * subgroup_size) {
        long index = first + member, at = start + index * stride, step = subgroup_size * stride;
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++, at += step)
            x[i] = load(SOURCE, source, at);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            state = gs_accumulate(FOLD, SKIP_NAN, state, x[i], index + i * subgroup_size, centre);
    }
    for (long index = first + member; index < end; index += GS_QUAD * subgroup_size) {
        uint remaining = min(end - index, (long)BATCH * GS_GROUP_SIZE);
        GS_UNROLL_VARIANT
        for (int i = 0; i < GS_QUAD; i++)
            x[i] = load(SOURCE, source,
                        start + index * stride +
                            (i * subgroup_size < remaining ? i * subgroup_size : 0) * stride);
        GS_UNROLL_VARIANT
        for (int i = 0; i < GS_QUAD; i++)
            state = gs_select_state(
                i * subgroup_size < remaining,
                gs_accumulate(FOLD, SKIP_NAN, state, x[i], index + i * subgroup_size, centre),
                state);
    }
    return state;
}

GS_INLINE void store_statistic(const gs_reduce_job *job, global void *target, ulong line,
                               gs_fold_state state) {
    gs_statistic statistic = GS_READ_TRAIT(*job, GS_TRAIT_STATISTIC);
    if (!GS_READ_TRAIT(*job, GS_TRAIT_IS_COUNT_OR_BOOL))
        store(TARGET, target, line,
              gs_finalize_number(statistic, FOLD, state, gs_number_from_word(job->ddof)));
    else if (TARGET == GS_BOOL)
        ((global uchar *)target)[line] = gs_finalize_count(statistic, state, job->source.length);
    else
        ((global long *)target)[line] = gs_finalize_count(statistic, state, job->source.length);
}

GS_KERNEL void reduce(gs_reduce_job argument, global const void *restrict source,
                      global const number *restrict centres, global gs_fold_state *restrict states,
                      global void *restrict target) {
    local gs_fold_state item_states[GS_GROUP_SIZE];
    const gs_reduce_job *job = &argument;
    uint item = get_local_id(0), subgroup_size = 1 << job->subgroup_bits,
         subgroups = GS_GROUP_SIZE >> job->subgroup_bits;
    uint member = job->subgroup_is_contiguous ? item & (subgroup_size - 1) : item / subgroups;
    uint subgroup =
        job->subgroup_is_contiguous ? item >> job->subgroup_bits : item & (subgroups - 1);
    ulong lines = job->source.outer * job->source.inner;
    uint groups_per_chunk = (lines + subgroups - 1) >> (GS_GROUP_BITS - job->subgroup_bits);
    uint chunk = (uint)get_group_id(0) / groups_per_chunk;
    ulong line = (ulong)((uint)get_group_id(0) - chunk * groups_per_chunk) * subgroups + subgroup;

    gs_fold_state state = gs_empty_state(FOLD);
    if (line < lines && job->merges_chunks) {
        for (ulong i = member; i < job->chunks; i += subgroup_size)
            state = gs_merge_states(FOLD, state, states[line * job->chunks + i]);
    } else if (line < lines) {
        ulong first = job->first + chunk * job->chunk_length;
        state = fold_elements(job, source, gs_line_start(&job->source, line), first,
                              min(first + job->chunk_length, job->source.length), member,
                              FOLD == GS_FOLD_VARIANCE ? centres[line] : 0);
    }

    /* In each round, the upper half of the active members passes its states to the lower half. */
    for (uint offset = subgroup_size / 2; offset > 0; offset /= 2) {
        if (member >= offset && member < 2 * offset)
            item_states[item] = state;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < offset)
            state = gs_merge_states(
                FOLD, state,
                item_states[item + (job->subgroup_is_contiguous ? offset : offset * subgroups)]);
    }
    if (member > 0 || line >= lines)
        return;
    if (job->stores_states && job->first > 0)
        state = gs_merge_states(FOLD, states[line * job->chunks + chunk], state);
    if (job->stores_states)
        states[line * job->chunks + chunk] = state;
    else
        store_statistic(job, target, line, state);
}
