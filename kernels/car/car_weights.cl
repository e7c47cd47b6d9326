/* A work-item takes one mode at one point. */
#include "kernels/car/item.h"

GS_KERNEL void car_weights(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), point = item / job.spectrum.rows, mode = item % job.spectrum.rows;
    if (point >= job.table.rows)
        return;
    gs_car_mode weighed = weigh(GS_CAR_PASSED, point, mode);
    if (!job.with_slopes) {
        GS_AT(target, mode, point) = weighed.e;
        return;
    }
    ulong first = point * (1 + job.spectrum.columns);
    GS_AT(target, mode, first) = gs_car_noise_weight(weighed);
    for (uint j = 0; j < job.spectrum.columns; j++)
        GS_AT(target, mode, first + 1 + j) = gs_car_structure_weight(
            weighed, GS_AT(table, point, GS_CAR_RATIOS + j) * GS_AT(spectrum, mode, j));
}
