/* One step of QR with column pivoting: swaps the column of largest norm with the first column, and
 * swaps their entries in the permutation `order`. One work-group handles each matrix. */
#include "kernels/linalg/pivot.h"

GS_KERNEL void pivot_column(gs_step_job job, global real *columns, global const real *norms,
                            global int *order) {
    local gs_pivot_scratch pivot_scratch;
    ulong matrix = get_group_id(0);
    uint item = get_local_id(0), count = job.operands[0].columns;
    gs_pivot best = gs_no_pivot();
    for (uint j = item; j < count; j += GS_GROUP_SIZE)
        best = gs_better_pivot(
            best, gs_pivot_candidate(norms[gs_entry(&job.operands[1], matrix, j, 0)], j, j));
    best = gs_group_best_pivot(&pivot_scratch, best);
    for (uint i = item; i < job.operands[0].rows; i += GS_GROUP_SIZE) {
        long first = gs_entry(&job.operands[0], matrix, i, 0);
        long pivot = gs_entry(&job.operands[0], matrix, i, best.position);
        real swapped = columns[first];
        columns[first] = columns[pivot];
        columns[pivot] = swapped;
    }
    if (item == 0) {
        long first = gs_entry(&job.operands[2], matrix, 0, 0);
        long pivot = gs_entry(&job.operands[2], matrix, best.position, 0);
        int swapped = order[first];
        order[first] = order[pivot];
        order[pivot] = swapped;
    }
}
