/* A step of pivoted QR: swaps the longest column with the first, and their places in the order too.
 * A work-group takes a matrix. */
#include "kernels/linalg/pivot.h"

GS_KERNEL void pivot_column(gs_step_job job, global real *columns, global const real *lengths,
                            global int *order) {
    local gs_ballot ballot;
    ulong matrix = get_group_id(0);
    uint item = get_local_id(0), count = job.operands[0].columns;
    gs_candidate best = gs_nobody();
    for (uint j = item; j < count; j += GS_GROUP_SIZE)
        best =
            gs_better(best, gs_nominate(lengths[gs_entry(&job.operands[1], matrix, j, 0)], j, j));
    best = gs_elect(&ballot, best);
    for (uint i = item; i < job.operands[0].rows; i += GS_GROUP_SIZE) {
        long first = gs_entry(&job.operands[0], matrix, i, 0);
        long longest = gs_entry(&job.operands[0], matrix, i, best.place);
        real kept = columns[first];
        columns[first] = columns[longest];
        columns[longest] = kept;
    }
    if (item == 0) {
        long first = gs_entry(&job.operands[2], matrix, 0, 0);
        long longest = gs_entry(&job.operands[2], matrix, best.place, 0);
        int kept = order[first];
        order[first] = order[longest];
        order[longest] = kept;
    }
}
