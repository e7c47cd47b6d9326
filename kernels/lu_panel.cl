/* LU of a panel with partial pivoting. Step s eliminates with column s - 1, and then each work-group
 * nominates a pivot for column s.
 *
 * No row moves, so a pivot's row can be read where it lies while the others change. `places` says
 * where each row would be by now. Its last GS_PANEL entries take the pivots' rows, for swap_rows. */
#include "kernels/linalg/pivot.h"

/* Gives the row's entry in the next column. A pivot of 0 has nothing but zeros below it. */
GS_INLINE real eliminate(global real *row, long step, local const real *pivots, uint count) {
    real x[GS_PANEL];
    GS_UNROLL_VARIANT
    for (uint j = 0; j < GS_PANEL; j++)
        x[j] = j < count ? row[j * step] : 0;
    real multiple = pivots[0] == 0 ? 0 : x[0] / pivots[0];
    row[0] = multiple;
    GS_UNROLL_VARIANT
    for (uint j = 1; j < GS_PANEL; j++)
        if (j < count)
            row[j * step] = x[j] -= multiple * pivots[j];
    return x[1];
}

GS_KERNEL void lu_panel(gs_panel_job job, global real *data, global int *places,
                        global gs_candidate *nominees) {
    local gs_candidate slots[GS_BALLOT_SLOTS];
    local real pivots[GS_PANEL];
    uint item = get_local_id(0), group = (uint)get_group_id(0) % job.groups;
    ulong matrix = (uint)get_group_id(0) / job.groups;
    uint rows = job.panel.rows, width = job.panel.columns;
    uint first = group * job.group_rows, end = min(first + job.group_rows, rows);
    places += matrix * (rows + GS_PANEL);
    nominees += matrix * 2 * job.groups;

    for (uint step = job.first_step; step <= job.last_step; step++) {
        int done = (int)step - 1;
        bool votes = step > 0 && item < job.groups;
        gs_candidate pivot = gs_elect(
            slots, votes ? nominees[(done & 1) * job.groups + item] : gs_nobody());
        if (step > 0 && item < width - done)
            pivots[item] = data[gs_entry(&job.panel, matrix, pivot.row, done + item)];
        if (step > 0 && item == 0 && group == 0)
            places[rows + done] = pivot.row;
        barrier(CLK_LOCAL_MEM_FENCE);

        gs_candidate best = gs_nobody();
        for (uint row = first + item; row < end; row += GS_GROUP_SIZE) {
            int place = step > 0 ? places[row] : row;
            if (step > 0)
                place = row == pivot.row ? done : place == done ? pivot.place : place;
            places[row] = place;
            if (place <= done)
                continue;
            global real *own = data + gs_entry(&job.panel, matrix, row, max(done, 0));
            real x = step > 0 ? eliminate(own, job.panel.column_step, pivots, width - done) : *own;
            best = gs_better(best, gs_nominate(x, place, row));
        }
        best = gs_elect(slots, best);
        if (item == 0)
            nominees[(step & 1) * job.groups + group] = best;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
