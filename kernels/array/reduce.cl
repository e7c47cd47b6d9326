/* Folds lines. A team of work-items takes one part of one line, and joins its members' states in a
 * fixed tree. If lines have several parts, a second launch joins those in the same way. Very long
 * lines come in slices, whose parts join the states of the slice before. */
#include "kernels/array/fold_traits.h"
#include "kernels/math/finalize.h"

/* One member's share of the elements from `first` to `end`: in batches of vectors, in batches, and
 * then what is left. */
GS_INLINE gs_state fold_elements(const gs_reduce_job *job, global const void *source, long start,
                                 long first, long end, uint member, number centre) {
    uint team = 1 << job->team_bits;
    gs_state state = gs_empty_state(FOLD);
    number x[BATCH];
    for (; job->aligned && first + BATCH * team <= end; first += BATCH * team) {
        long own = first + GS_QUAD * member;
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i += GS_QUAD)
            load_quad(SOURCE, source, start + own + i * team, x + i);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            state = gs_extend(FOLD, SKIP_NAN, state, x[i],
                              own + (i - i % GS_QUAD) * team + i % GS_QUAD, centre);
    }
    long stride = job->source.stride;
    for (; first + BATCH * team <= end; first += BATCH * team) {
        long own = first + member, at = start + own * stride, step = team * stride;
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++, at += step)
            x[i] = load(SOURCE, source, at);
        GS_UNROLL_VARIANT
        for (int i = 0; i < BATCH; i++)
            state = gs_extend(FOLD, SKIP_NAN, state, x[i], own + i * team, centre);
    }
    for (long own = first + member; own < end; own += GS_QUAD * team) {
        uint left = min(end - own, (long)BATCH * GS_GROUP_SIZE);
        GS_UNROLL_VARIANT
        for (int i = 0; i < GS_QUAD; i++)
            x[i] = load(SOURCE, source,
                        start + own * stride + (i * team < left ? i * team : 0) * stride);
        GS_UNROLL_VARIANT
        for (int i = 0; i < GS_QUAD; i++)
            state = gs_choose_state(i * team < left,
                                    gs_extend(FOLD, SKIP_NAN, state, x[i], own + i * team, centre),
                                    state);
    }
    return state;
}

GS_INLINE void store_statistic(const gs_reduce_job *job, global void *target, ulong line,
                               gs_state state) {
    gs_statistic statistic = GS_READ_TRAIT(*job, GS_TRAIT_STATISTIC);
    if (!GS_READ_TRAIT(*job, GS_TRAIT_GIVES_COUNT))
        store(TARGET, target, line,
              gs_read_number(statistic, FOLD, state, gs_number_from_word(job->ddof)));
    else if (TARGET == GS_BOOL)
        ((global uchar *)target)[line] = gs_read_count(statistic, state, job->source.length);
    else
        ((global long *)target)[line] = gs_read_count(statistic, state, job->source.length);
}

GS_KERNEL void reduce(gs_reduce_job argument, global const void *restrict source,
                      global const number *restrict centres, global gs_state *restrict states,
                      global void *restrict target) {
    local gs_state shared[GS_GROUP_SIZE];
    const gs_reduce_job *job = &argument;
    uint item = get_local_id(0), team = 1 << job->team_bits,
         teams = GS_GROUP_SIZE >> job->team_bits;
    uint member = job->team_is_adjacent ? item & (team - 1) : item / teams;
    uint own_team = job->team_is_adjacent ? item >> job->team_bits : item & (teams - 1);
    ulong lines = job->source.outer * job->source.inner;
    uint bands = (lines + teams - 1) >> (GS_GROUP_BITS - job->team_bits);
    uint part = (uint)get_group_id(0) / bands;
    ulong line = (ulong)((uint)get_group_id(0) - part * bands) * teams + own_team;

    gs_state state = gs_empty_state(FOLD);
    if (line < lines && job->joins_parts) {
        for (ulong i = member; i < job->parts; i += team)
            state = gs_join(FOLD, state, states[line * job->parts + i]);
    } else if (line < lines) {
        ulong first = job->first + part * job->part_length;
        state = fold_elements(job, source, gs_line_start(&job->source, line), first,
                              min(first + job->part_length, job->source.length), member,
                              FOLD == GS_FOLD_SQUARES ? centres[line] : 0);
    }

    /* Each round, the upper half of what is left of a team hands over to the lower half. */
    for (uint span = team / 2; span > 0; span /= 2) {
        if (member >= span && member < 2 * span)
            shared[item] = state;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < span)
            state =
                gs_join(FOLD, state, shared[item + (job->team_is_adjacent ? span : span * teams)]);
    }
    if (member > 0 || line >= lines)
        return;
    if (job->keeps_states && job->first > 0)
        state = gs_join(FOLD, states[line * job->parts + part], state);
    if (job->keeps_states)
        states[line * job->parts + part] = state;
    else
        store_statistic(job, target, line, state);
}
