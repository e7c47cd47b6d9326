/* LU factorisation of a panel (a strip of at most GS_PANEL columns), with partial pivoting.
 *
 * Step s eliminates with column s - 1, and then each work-group proposes a pivot for column s. Rows
 * are not swapped here, so the pivot row can be read in place while the others change. `positions`
 * records where each row would be after the swaps so far. Its last GS_PANEL entries receive the
 * indices of the pivot rows, for swap_rows.
 */
#include "kernels/linalg/pivot.h"

/* A row in a work-item's registers, from the pivot column onwards. */
typedef struct {
    global real *first;
    int position;
    real x[GS_PANEL];
} cached_row;

/* A step's speed is limited by one work-item's instruction count, so unused entries are skipped
 * eight at a time. */
#define FOR_EACH_ENTRY(first, count, statement)                                                    \
    GS_UNROLL_VARIANT                                                                              \
    for (uint octet = 0; octet < GS_PANEL; octet += 8)                                             \
        if (octet < (count)) {                                                                     \
            GS_UNROLL_VARIANT                                                                      \
            for (uint j = octet; j < octet + 8; j++)                                               \
                if (j >= (first) && j < (count))                                                   \
                    statement;                                                                     \
        }

GS_INLINE void load_row(cached_row *cached, const gs_panel_job *job, global real *data,
                        global const int *positions, ulong matrix, uint row, uint step) {
    uint column = step > 0 ? step - 1 : 0, count = step > 0 ? job->panel.columns - column : 1;
    cached->first = data + gs_entry(&job->panel, matrix, row, column);
    cached->position = step > 0 ? positions[row] : row;
    FOR_EACH_ENTRY(0, count, cached->x[j] = cached->first[j * job->panel.column_stride])
}

/* Eliminates one row, and returns its entry in the next column. If the pivot is 0, so is everything
 * below it. */
GS_INLINE real eliminate(cached_row *cached, long stride, local const real *pivot_row, uint count) {
    real multiplier = pivot_row[0] == 0 ? 0 : cached->x[0] / pivot_row[0];
    cached->first[0] = multiplier;
    FOR_EACH_ENTRY(1, count, cached->first[j * stride] = cached->x[j] -= multiplier * pivot_row[j])
    return count > 1 ? cached->x[1] : 0;
}

GS_KERNEL void lu_panel(gs_panel_job job, global real *data, global int *positions,
                        global gs_pivot *candidates) {
    local gs_pivot_scratch pivot_scratch;
    local real pivot_row[GS_PANEL];
    uint item = get_local_id(0), group = (uint)get_group_id(0) % job.groups;
    ulong matrix = (uint)get_group_id(0) / job.groups;
    uint rows = job.panel.rows, width = job.panel.columns;
    uint first = group * job.group_rows, end = min(first + job.group_rows, rows);
    positions += matrix * (rows + GS_PANEL);
    candidates += matrix * 2 * job.groups;

    for (uint step = job.first_step; step <= job.last_step; step++) {
        int previous = (int)step - 1;
        bool reads_candidate = step > 0 && item < job.groups;
        gs_pivot pivot =
            reads_candidate ? candidates[(previous & 1) * job.groups + item] : gs_no_pivot();
        cached_row cached; /* the first row loads while the pivot is being chosen */
        if (first + item < end)
            load_row(&cached, &job, data, positions, matrix, first + item, step);
        pivot = gs_group_best_pivot(&pivot_scratch, pivot);
        if (step > 0 && item < width - previous)
            pivot_row[item] = data[gs_entry(&job.panel, matrix, pivot.row, previous + item)];
        if (step > 0 && item == 0 && group == 0)
            positions[rows + previous] = pivot.row;
        barrier(CLK_LOCAL_MEM_FENCE);

        gs_pivot best = gs_no_pivot();
        for (uint row = first + item; row < end; row += GS_GROUP_SIZE) {
            if (row != first + item)
                load_row(&cached, &job, data, positions, matrix, row, step);
            int position = cached.position;
            if (step > 0)
                position = row == pivot.row       ? previous
                           : position == previous ? pivot.position
                                                  : position;
            positions[row] = position;
            if (position <= previous)
                continue;
            real x = step > 0
                         ? eliminate(&cached, job.panel.column_stride, pivot_row, width - previous)
                         : cached.x[0];
            best = gs_better_pivot(best, gs_pivot_candidate(x, position, row));
        }
        best = gs_group_best_pivot(&pivot_scratch, best);
        if (item == 0)
            candidates[(step & 1) * job.groups + group] = best;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
