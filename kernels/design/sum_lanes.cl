/* Finishes the results of csrc/design/lanes.h. A work-group takes one result in one lane. The first
 * `count` are sums, for which `runs` has the first row and the number of terms. The others are the
 * rows of a product. */
#include "kernels/design/lanes.h"

GS_KERNEL void sum_lanes(global real *table, uint width, global const uint2 *runs, uint count,
                         uint first_result, global const uint *starts, global const uint *indices,
                         global const real *factors) {
    local real scratch[GS_GROUP_SIZE];
    uint result = get_group_id(0) / width;
    gs_lane lane = gs_lane_of(table, width, get_group_id(0) % width);
    gs_lane_matrix product = {starts, indices, factors};
    real part = result < count ? gs_item_rows(lane, runs[result].x, runs[result].y)
                               : gs_row_product(product, lane, result - count, GS_ITEM, GS_ITEMS);
    gs_write_term(scratch, lane, first_result + result, part);
}
