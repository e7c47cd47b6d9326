/* The weights pass. A work-item computes the e of math/car.h, or its derivatives, for one mode at
 * one point. */
#include "kernels/car/item.h"

GS_KERNEL void car_weights(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), point = item / job.spectrum.rows, mode = item % job.spectrum.rows;
    if (point >= job.table.rows)
        return;
    gs_car_mode precisions = mode_at(GS_CAR_ARGUMENT_NAMES, point, mode);
    if (!job.with_gradient) {
        GS_AT(target, mode, point) = precisions.e;
        return;
    }
    ulong first = point * (1 + job.spectrum.columns);
    GS_AT(target, mode, first) = gs_car_noise_derivative(precisions);
    for (uint j = 0; j < job.spectrum.columns; j++)
        GS_AT(target, mode, first + 1 + j) = gs_car_structure_derivative(
            precisions, GS_AT(table, point, GS_CAR_RATIOS + j) * GS_AT(spectrum, mode, j));
}
