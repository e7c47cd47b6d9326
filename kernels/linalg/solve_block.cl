/* Forward substitution with one small lower triangle, in place. Each work-group solves GS_BLOCK_RHS
 * right-hand sides. Every work-item that uses an unknown divides it by the pivot itself, so each
 * step needs only one barrier. */
#include "kernels/linalg/triangle.h"

#define LANES (GS_GROUP_SIZE / GS_BLOCK_RHS)
#define PER_ITEM (GS_BLOCK / LANES)

GS_KERNEL void solve_block(gs_block_job job, global const real *triangle, global real *rhs) {
    local real packed[GS_PACKED_ENTRIES], pivot_rows[GS_BLOCK][GS_BLOCK_RHS + 1],
        reciprocals[GS_BLOCK];
    uint n = job.triangle.rows, item = get_local_id(0);
    uint strips = (job.rhs.columns + GS_BLOCK_RHS - 1) / GS_BLOCK_RHS;
    uint matrix = (uint)get_group_id(0) / strips;
    bool row_major = abs(job.rhs.column_stride) < abs(job.rhs.row_stride);
    uint lane = row_major ? item / GS_BLOCK_RHS : item % LANES;
    uint rhs_index = row_major ? item % GS_BLOCK_RHS : item / LANES;
    ulong column = (ulong)((uint)get_group_id(0) % strips) * GS_BLOCK_RHS + rhs_index;
    uint rows = column < job.rhs.columns ? n : 0;

    real x[PER_ITEM];
    GS_UNROLL
    for (uint i = 0, row = lane; i < PER_ITEM; i++, row += LANES)
        x[i] = row < rows ? rhs[gs_entry(&job.rhs, matrix, row, column)] : 0;
    gs_load_triangle(packed, triangle, &job.triangle, matrix, job.diagonal);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < n)
        reciprocals[item] = 1 / packed[gs_packed_column(item) + item];
    for (uint j = 0; j < n; j++) {
        GS_UNROLL
        for (uint i = 0; i < PER_ITEM; i++)
            if (lane + i * LANES == j)
                pivot_rows[j][rhs_index] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        local const real *pivot_column = packed + gs_packed_column(j);
        real unknown = gs_divide_by(pivot_rows[j][rhs_index], pivot_column[j], reciprocals[j]);
        GS_UNROLL
        for (uint i = 0, row = lane; i < PER_ITEM; i++, row += LANES)
            x[i] = row > j ? x[i] - pivot_column[row] * unknown : row == j ? unknown : x[i];
    }
    GS_UNROLL
    for (uint i = 0, row = lane; i < PER_ITEM; i++, row += LANES)
        if (row < rows)
            rhs[gs_entry(&job.rhs, matrix, row, column)] = x[i];
}
