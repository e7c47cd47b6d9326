/* Finishes the sums of csrc/design/lanes.h. A work-group takes one sum in one lane. `runs` has each
 * sum's first row and number of terms. */
#include "kernels/design/lanes.h"

GS_KERNEL void sum_lanes(global real *table, uint width, global const uint2 *runs,
                         uint first_result) {
    local real scratch[GS_GROUP_SIZE];
    uint result = get_group_id(0) / width;
    gs_lane lane = gs_lane_of(table, width, get_group_id(0) % width);
    real sum = gs_sum_rows(scratch, lane, runs[result].x, runs[result].y);
    if (GS_ITEM == 0)
        *gs_at(lane, first_result + result) = sum;
}
