/* The middle phase of a scan: replaces the total of each part by that of the parts before it. A
 * team takes a line, and each member a run of its parts. */
#include "kernels/scan/common.h"

GS_KERNEL void scan_totals(gs_scan_job argument, global gs_state *totals) {
    local team_memory memory;
    const gs_scan_job *job = &argument;
    uint team = 1 << job->team_bits;
    ulong line = item_number() >> job->team_bits,
          first = (get_local_id(0) & (team - 1)) * (ulong)job->run;
    ulong end =
        line < job->source.outer * job->source.inner ? min(first + job->run, job->parts) : 0;
    totals += line * job->parts;

    gs_state state = gs_empty_state(FOLD);
    for (ulong part = first; part < end; part++)
        state = gs_join(FOLD, state, totals[part]);
    state = scan_team(job, state, team, &memory);
    for (ulong part = first; part < end; part++) {
        gs_state own = totals[part];
        totals[part] = state;
        state = gs_join(FOLD, state, own);
    }
}
