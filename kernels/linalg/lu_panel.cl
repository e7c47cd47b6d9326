/* LU of a panel with partial pivoting. Step s eliminates with column s - 1, and then each
 * work-group nominates a pivot for column s.
 *
 * No row moves, so a pivot's row can be read where it lies while the others change. `places` says
 * where each row would be by now. Its last GS_PANEL entries take the pivots' rows, for swap_rows.
 */
#include "kernels/linalg/pivot.h"

/* What a work-item holds of a row: its entries from the pivot's column on. */
typedef struct {
    global real *first;
    int place;
    real x[GS_PANEL];
} held_row;

/* A step's time is that of one work-item's instructions, so it skips idle entries by eights. */
#define FOR_EACH_ENTRY(first, count, statement)                                                    \
    GS_UNROLL_VARIANT                                                                              \
    for (uint eight = 0; eight < GS_PANEL; eight += 8)                                             \
        if (eight < (count)) {                                                                     \
            GS_UNROLL_VARIANT                                                                      \
            for (uint j = eight; j < eight + 8; j++)                                               \
                if (j >= (first) && j < (count))                                                   \
                    statement;                                                                     \
        }

GS_INLINE void load_row(held_row *own, const gs_panel_job *job, global real *data,
                        global const int *places, ulong matrix, uint row, uint step) {
    uint column = step > 0 ? step - 1 : 0, count = step > 0 ? job->panel.columns - column : 1;
    own->first = data + gs_entry(&job->panel, matrix, row, column);
    own->place = step > 0 ? places[row] : row;
    FOR_EACH_ENTRY(0, count, own->x[j] = own->first[j * job->panel.column_step])
}

/* Gives the row's entry in the next column. A pivot of 0 has nothing but zeros below it. */
GS_INLINE real eliminate(held_row *own, long step, local const real *pivots, uint count) {
    real multiple = pivots[0] == 0 ? 0 : own->x[0] / pivots[0];
    own->first[0] = multiple;
    FOR_EACH_ENTRY(1, count, own->first[j * step] = own->x[j] -= multiple * pivots[j])
    return count > 1 ? own->x[1] : 0;
}

GS_KERNEL void lu_panel(gs_panel_job job, global real *data, global int *places,
                        global gs_candidate *nominees) {
    local gs_ballot ballot;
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
        gs_candidate pivot = votes ? nominees[(done & 1) * job.groups + item] : gs_nobody();
        held_row own; /* the first is on its way during the election */
        if (first + item < end)
            load_row(&own, &job, data, places, matrix, first + item, step);
        pivot = gs_elect(&ballot, pivot);
        if (step > 0 && item < width - done)
            pivots[item] = data[gs_entry(&job.panel, matrix, pivot.row, done + item)];
        if (step > 0 && item == 0 && group == 0)
            places[rows + done] = pivot.row;
        barrier(CLK_LOCAL_MEM_FENCE);

        gs_candidate best = gs_nobody();
        for (uint row = first + item; row < end; row += GS_GROUP_SIZE) {
            if (row != first + item)
                load_row(&own, &job, data, places, matrix, row, step);
            int place = own.place;
            if (step > 0)
                place = row == pivot.row ? done : place == done ? pivot.place : place;
            places[row] = place;
            if (place <= done)
                continue;
            real x =
                step > 0 ? eliminate(&own, job.panel.column_step, pivots, width - done) : own.x[0];
            best = gs_better(best, gs_nominate(x, place, row));
        }
        best = gs_elect(&ballot, best);
        if (item == 0)
            nominees[(step & 1) * job.groups + group] = best;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
