/* Applies the row swaps that lu_panel chose, like LAPACK's laswp. The permutation `order` is
 * treated as one more column. The pivot rows move up, and the rows that they displace move down. */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void swap_rows(gs_swap_job job, global real *data, global int *order,
                         global const int *positions) {
    uint strips = job.rows.columns / GS_SWAP_COLUMNS + 1, item = get_local_id(0);
    ulong matrix = (uint)get_group_id(0) / strips;
    uint column = (uint)get_group_id(0) % strips * GS_SWAP_COLUMNS + item / (2 * GS_PANEL);
    uint top = item % GS_PANEL, rows = job.rows.rows, from = top, to = top;
    positions += matrix * (rows + GS_PANEL);
    if (top < job.width && item / GS_PANEL % 2)
        from = positions[rows + top];
    else if (top < job.width && positions[top] >= job.width)
        to = positions[top];

    bool moves_entry = from != to && column < job.rows.columns;
    bool moves_order = from != to && column == job.rows.columns;
    real entry = moves_entry ? data[gs_entry(&job.rows, matrix, from, column)] : 0;
    int origin = moves_order ? order[gs_entry(&job.order, matrix, from, 0)] : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (moves_entry)
        data[gs_entry(&job.rows, matrix, to, column)] = entry;
    if (moves_order)
        order[gs_entry(&job.order, matrix, to, 0)] = origin;
}
