/* X'WX when one work-group can hold all of it, in blocks of four by four.
 *
 * The group stages GS_STEP_ROWS rows at a time. A stream of items, one for each block, takes its
 * share of those rows, and as many streams run as the group has room for.
 *
 * Options: GS_QUADS, the blocks along a side, and GS_STEP_ROWS, which is whole tiles. */
#include "kernels/glm/storage.h"

#define SUBMATRICES (GS_QUADS * (GS_QUADS + 1) / 2)
#define STREAMS (GS_GROUP_SIZE / SUBMATRICES)
#define ENTRIES 16
#define PAIRS (2 * GS_QUADS * GS_STEP_ROWS)
#define LOADS ((PAIRS + GS_GROUP_SIZE - 1) / GS_GROUP_SIZE)

/* Each quad of columns is two pairs. They lie so that neither staging nor reading them makes items
 * meet in a bank. */
#define PLACE(quad, which, row) (((which)*GS_QUADS + (quad)) * (GS_STEP_ROWS + 1) + (row))
#define STAGED_QUAD(quad, row) (REALS(4))(staged[PLACE(quad, 0, row)], staged[PLACE(quad, 1, row)])

GS_KERNEL void glm_gram_narrow(global const stored *restrict x, global const real *restrict weights,
                               uint columns, ulong rows, global total *restrict partials) {
    local REALS(2) staged[PLACE(0, 2, 0)];
    local real staged_weights[GS_STEP_ROWS];
    local total by_item[GS_GROUP_SIZE];
    uint item = get_local_id(0), stream = item / SUBMATRICES;
    gs_submatrix_position position = gs_locate_submatrix(item % SUBMATRICES, 4, 0);

    total sums[ENTRIES];
    GS_UNROLL
    for (int e = 0; e < ENTRIES; e++)
        sums[e] = to_total(0);

    for (ulong first = get_group_id(0) * (ulong)GS_STEP_ROWS; first < rows;
         first += get_num_groups(0) * (ulong)GS_STEP_ROWS) {
        uint count = (uint)min(rows - first, (ulong)GS_STEP_ROWS);
        global const stored *tiles = x + gs_row_start(first, columns);
        REALS(2) loaded[LOADS];
        real weight = weights[first + min(item, count - 1)];
        GS_UNROLL
        for (uint i = 0; i < LOADS; i++) {
            uint at = i * GS_GROUP_SIZE + item, column = at / GS_STEP_ROWS * 2;
            global const stored *row =
                tiles + gs_row_start(min(at % GS_STEP_ROWS, count - 1), columns);
            loaded[i].x = design_entry(row, column, columns);
            loaded[i].y = design_entry(row, column + 1, columns);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        GS_UNROLL
        for (uint i = 0; i < LOADS; i++) {
            uint at = i * GS_GROUP_SIZE + item, pair = at / GS_STEP_ROWS;
            if (at < PAIRS)
                staged[PLACE(pair / 2, pair % 2, at % GS_STEP_ROWS)] = loaded[i];
        }
        if (item < GS_STEP_ROWS)
            staged_weights[item] = weight;
        barrier(CLK_LOCAL_MEM_FENCE);

        /* In double, the sums themselves can run on, which saves their copy's registers. */
        real products[ENTRIES];
        GS_UNROLL
        for (int e = 0; e < ENTRIES; e++)
            products[e] = GS_SINGLE ? 0 : round_total(sums[e]);
        for (uint row = stream < STREAMS ? stream : count; row < count; row += STREAMS) {
            real left[4], right[4];
            vstore4(staged_weights[row] * STAGED_QUAD(position.row, row), 0, left);
            vstore4(STAGED_QUAD(position.column, row), 0, right);
            GS_UNROLL
            for (int e = 0; e < ENTRIES; e++)
                products[e] += left[e / 4] * right[e % 4];
        }
        GS_UNROLL
        for (int e = 0; e < ENTRIES; e++)
            sums[e] = GS_SINGLE ? add_real(sums[e], products[e]) : to_total(products[e]);
    }

    GS_UNROLL
    for (int e = 0; e < ENTRIES; e++) {
        by_item[item] = sums[e];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < SUBMATRICES)
            partials[(get_group_id(0) * SUBMATRICES + item) * ENTRIES + e] =
                sum_local(by_item + item, STREAMS, SUBMATRICES);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
