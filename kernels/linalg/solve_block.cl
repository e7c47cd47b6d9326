/* Forward substitution with one small lower triangle, in place. A work-group takes GS_BLOCK_SIDES
 * right-hand sides. An unknown is divided by its pivot where it is used, so a step needs only one
 * barrier. */
#include "kernels/linalg/triangle.h"

#define LANES (GS_GROUP_SIZE / GS_BLOCK_SIDES)
#define SHARE (GS_BLOCK / LANES)

GS_KERNEL void solve_block(gs_block_job job, global const real *triangle, global real *sides) {
    local real packed[GS_PACKED_ENTRIES], known[GS_BLOCK][GS_BLOCK_SIDES + 1],
        reciprocals[GS_BLOCK];
    uint n = job.triangle.rows, item = get_local_id(0);
    uint strips = (job.sides.columns + GS_BLOCK_SIDES - 1) / GS_BLOCK_SIDES;
    uint matrix = (uint)get_group_id(0) / strips;
    bool by_rows = abs(job.sides.column_step) < abs(job.sides.row_step);
    uint lane = by_rows ? item / GS_BLOCK_SIDES : item % LANES;
    uint side = by_rows ? item % GS_BLOCK_SIDES : item / LANES;
    ulong column = (ulong)((uint)get_group_id(0) % strips) * GS_BLOCK_SIDES + side;
    uint rows = column < job.sides.columns ? n : 0;

    real x[SHARE];
    GS_UNROLL
    for (uint i = 0, row = lane; i < SHARE; i++, row += LANES)
        x[i] = row < rows ? sides[gs_entry(&job.sides, matrix, row, column)] : 0;
    gs_load_triangle(packed, triangle, &job.triangle, matrix, job.diagonal);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < n)
        reciprocals[item] = 1 / packed[gs_packed_column(item) + item];
    for (uint j = 0; j < n; j++) {
        GS_UNROLL
        for (uint i = 0; i < SHARE; i++)
            if (lane + i * LANES == j)
                known[j][side] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        local const real *below = packed + gs_packed_column(j);
        real unknown = gs_divide_by(known[j][side], below[j], reciprocals[j]);
        GS_UNROLL
        for (uint i = 0, row = lane; i < SHARE; i++, row += LANES)
            x[i] = row > j ? x[i] - below[row] * unknown : row == j ? unknown : x[i];
    }
    GS_UNROLL
    for (uint i = 0, row = lane; i < SHARE; i++, row += LANES)
        if (row < rows)
            sides[gs_entry(&job.sides, matrix, row, column)] = x[i];
}
