/* One step of QR with column pivoting: reflects each column by v, unless `v` is null, and computes
 * the column's norm for the next step. After a reflection, that norm leaves out the first entry.
 * One work-group handles each column, which must be contiguous.
 *
 * The norms are recomputed, because downdating them loses accuracy exactly where the rank is
 * decided.
 */
#include "kernels/linalg/householder.h"

GS_KERNEL void reflect_columns(gs_step_job job, global real *columns, global const real *v,
                               global real *norms) {
    local real slots[GS_GROUP_SIZE];
    uint rows = job.operands[0].rows, count = job.operands[0].columns;
    uint matrix = (uint)get_group_id(0) / count, column = (uint)get_group_id(0) % count;
    global real *x = columns + gs_entry(&job.operands[0], matrix, 0, column);
    long start = gs_entry(&job.operands[1], matrix, 0, 0);
    real product = 0;
    for (uint i = get_local_id(0); v && i < rows; i += GS_GROUP_SIZE)
        product += v[start + i] * x[i];
    product = gs_group_sum(slots, product);
    for (uint i = get_local_id(0); v && i < rows; i += GS_GROUP_SIZE)
        x[i] -= v[start + i] * product;
    barrier(CLK_GLOBAL_MEM_FENCE);

    uint skipped = v ? 1 : 0;
    real unit, squares = gs_tail_sum_squares(x + skipped, 1, rows - skipped, slots, &unit);
    real first = rows > skipped ? x[skipped] / unit : 0;
    if (get_local_id(0) == 0)
        norms[gs_entry(&job.operands[2], matrix, column, 0)] = sqrt(first * first + squares) * unit;
}
