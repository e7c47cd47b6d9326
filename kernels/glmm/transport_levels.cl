/* Runs kernels/glmm/transport.h. A work-group takes one task in one lane.
 *
 * Option: GS_MAX_SIZE, which no group's number of columns exceeds. */
#include "kernels/glmm/transport.h"

GS_KERNEL void transport_levels(gs_transport_job job, global const gs_level_task *tasks,
                                global real *table, global const real *frozen, global const real *z,
                                global real *gradients, global real *reported,
                                global const uint *starts, global const uint *indices,
                                global const real *factors) {
    local real scratch[GS_GROUP_SIZE];
    real numbers[GS_LEVEL_NUMBERS(GS_MAX_SIZE)];
    uint number = get_group_id(0) % job.width;
    gs_lane lane = gs_lane_of(table, job.width, number);
    gs_level_task task = tasks[job.first_task + get_group_id(0) / job.width];
    gs_transport_arrays arrays = {{starts, indices, factors}, frozen, z, gradients, reported};
    if (*gs_at(lane, GS_ACTIVE_ROW) == 0)
        return;
    gs_transport_levels(scratch, numbers, GS_MAX_SIZE == 1 ? 1 : task.size, job, task,
                        gs_arrays_of_lane(arrays, job, number), lane);
}
