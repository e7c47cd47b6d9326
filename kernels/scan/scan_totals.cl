/* Phase 2 of a three-phase scan: replaces the total of each chunk by the total of the chunks before
 * it. A subgroup of work-items takes one line, and each of its members takes `run` consecutive
 * chunks of that line. */
#include "kernels/scan/common.h"

GS_KERNEL void scan_totals(gs_scan_job argument, global gs_fold_state *totals) {
    local subgroup_memory memory;
    const gs_scan_job *job = &argument;
    uint subgroup_size = 1 << job->subgroup_bits;
    ulong line = item_number() >> job->subgroup_bits,
          first = (get_local_id(0) & (subgroup_size - 1)) * (ulong)job->run;
    ulong end =
        line < job->source.outer * job->source.inner ? min(first + job->run, job->chunks) : 0;
    totals += line * job->chunks;

    gs_fold_state state = gs_empty_state(FOLD);
    for (ulong chunk = first; chunk < end; chunk++)
        state = gs_merge_states(FOLD, state, totals[chunk]);
    state = scan_subgroup(job, state, subgroup_size, &memory);
    for (ulong chunk = first; chunk < end; chunk++) {
        gs_fold_state own_total = totals[chunk];
        totals[chunk] = state;
        state = gs_merge_states(FOLD, state, own_total);
    }
}
