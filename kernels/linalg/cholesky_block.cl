/* The Cholesky factor of one small matrix, computed in its lower triangle by one work-group.
 *
 * It eliminates as in L D L', and takes the square roots last. A pivot that is not positive leaves
 * 0 or NaN on the diagonal. The work-items form a SPAN by SPAN grid, over which the entries are
 * distributed cyclically.
 */
#include "kernels/linalg/triangle.h"

#define SPAN 16
#define PER_ITEM (GS_BLOCK / SPAN)

/* Loops over this work-item's entries in the lower triangle. */
#define FOR_EACH_ENTRY(statement)                                                                  \
    GS_UNROLL                                                                                      \
    for (uint j = 0, column = first_column; j < PER_ITEM; j++, column += SPAN) {                   \
        GS_UNROLL                                                                                  \
        for (uint i = j, row = first_row + j * SPAN; i < PER_ITEM; i++, row += SPAN)               \
            if (row >= column) {                                                                   \
                statement;                                                                         \
            }                                                                                      \
    }

GS_KERNEL void cholesky_block(gs_block_job job, global real *data) {
    local real packed[GS_PACKED_ENTRIES], roots[GS_BLOCK], reciprocals[GS_BLOCK];
    uint n = job.triangle.rows, matrix = get_group_id(0), item = get_local_id(0);
    uint first_row = item % SPAN, first_column = item / SPAN;
    real x[PER_ITEM][PER_ITEM];
    FOR_EACH_ENTRY(x[i][j] = row < n ? data[gs_entry(&job.triangle, matrix, row, column)] : 0)
    for (uint step = 0; step < n; step++) {
        local real *pivot_column = packed + gs_packed_column(step);
        FOR_EACH_ENTRY(if (column == step) pivot_column[row] = x[i][j])
        barrier(CLK_LOCAL_MEM_FENCE);
        real multipliers[PER_ITEM], pivot = pivot_column[step], reciprocal = 1 / pivot;
        GS_UNROLL
        for (uint j = 0, column = first_column; j < PER_ITEM; j++, column += SPAN)
            multipliers[j] = column > step && column < n
                                 ? gs_divide_by(pivot_column[column], pivot, reciprocal)
                                 : 0;
        FOR_EACH_ENTRY(if (column > step) x[i][j] -= pivot_column[row] * multipliers[j])
    }
    if (item < n) {
        roots[item] = sqrt(packed[gs_packed_column(item) + item]);
        reciprocals[item] = 1 / roots[item];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ENTRY(if (row < n) {
        real root = roots[column];
        data[gs_entry(&job.triangle, matrix, row, column)] =
            row == column ? root : gs_divide_by(x[i][j], root, reciprocals[column]);
    })
}
