/* Computes X'WX when one work-group can hold all of it, as 4 by 4 submatrices.
 *
 * The work-group copies GS_STEP_ROWS rows at a time to local memory. A stream is a set of
 * work-items with one for each submatrix. As many streams run as fit in the work-group, and they
 * divide those rows among them.
 *
 * Options: GS_QUADS, the number of submatrices along an edge, and GS_STEP_ROWS, a whole number of
 * tiles. */
#include "kernels/glm/storage.h"

#define SUBMATRICES (GS_QUADS * (GS_QUADS + 1) / 2)
#define STREAMS (GS_GROUP_SIZE / SUBMATRICES)
#define ENTRIES 16
#define PAIRS (2 * GS_QUADS * GS_STEP_ROWS)
#define LOADS ((PAIRS + GS_GROUP_SIZE - 1) / GS_GROUP_SIZE)

/* A quad is four columns, stored as two pairs. The layout avoids bank conflicts, both when writing
 * and when reading. */
#define STAGED_INDEX(quad, which, row) (((which)*GS_QUADS + (quad)) * (GS_STEP_ROWS + 1) + (row))
#define STAGED_QUAD(quad, row)                                                                     \
    (REALS(4))(staged[STAGED_INDEX(quad, 0, row)], staged[STAGED_INDEX(quad, 1, row)])

GS_KERNEL void glm_gram_narrow(global const stored *restrict x, global const real *restrict weights,
                               uint columns, ulong rows, global total *restrict partials) {
    local REALS(2) staged[STAGED_INDEX(0, 2, 0)];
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
                staged[STAGED_INDEX(pair / 2, pair % 2, at % GS_STEP_ROWS)] = loaded[i];
        }
        if (item < GS_STEP_ROWS)
            staged_weights[item] = weight;
        barrier(CLK_LOCAL_MEM_FENCE);

        /* In double precision, `products` continues from `sums`, which saves the registers for a
         * second copy. */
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
