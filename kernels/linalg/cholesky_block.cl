/* Cholesky's factor of one small lower triangle, in place, by a work-group. It eliminates as for
 * L D L', and takes the roots last. A pivot that is not positive leaves 0 or NaN on the diagonal.
 *
 * Work-items stand in a square, and each keeps every SPAN-th entry of every SPAN-th row. */
#include "kernels/linalg/triangle.h"

#define SPAN 16
#define SHARE (GS_BLOCK / SPAN)

/* Goes over a work-item's entries. Those above the diagonal are never used. */
#define FOR_EACH_ENTRY(statement)                                                                  \
    GS_UNROLL                                                                                      \
    for (uint j = 0, column = first_column; j < SHARE; j++, column += SPAN) {                      \
        GS_UNROLL                                                                                  \
        for (uint i = j, row = first_row + j * SPAN; i < SHARE; i++, row += SPAN)                  \
            if (row >= column) {                                                                   \
                statement;                                                                         \
            }                                                                                      \
    }

GS_KERNEL void cholesky_block(gs_block_job job, global real *data) {
    local real packed[GS_PACKED_ENTRIES], roots[GS_BLOCK], reciprocals[GS_BLOCK];
    uint n = job.triangle.rows, matrix = get_group_id(0), item = get_local_id(0);
    uint first_row = item % SPAN, first_column = item / SPAN;
    real x[SHARE][SHARE];
    FOR_EACH_ENTRY(x[i][j] = row < n ? data[gs_entry(&job.triangle, matrix, row, column)] : 0)
    for (uint step = 0; step < n; step++) {
        local real *done = packed + gs_packed_column(step);
        FOR_EACH_ENTRY(if (column == step) done[row] = x[i][j])
        barrier(CLK_LOCAL_MEM_FENCE);
        real multiples[SHARE], pivot = done[step], reciprocal = 1 / pivot;
        GS_UNROLL
        for (uint j = 0, column = first_column; j < SHARE; j++, column += SPAN)
            multiples[j] =
                column > step && column < n ? gs_divide_by(done[column], pivot, reciprocal) : 0;
        FOR_EACH_ENTRY(if (column > step) x[i][j] -= done[row] * multiples[j])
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
