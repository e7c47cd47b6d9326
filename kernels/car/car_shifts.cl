/* The shifts pass. A work-item computes the surface (phi or phi + X beta) minus y, in one mode of
 * one draw. */
#include "kernels/car/item.h"

GS_KERNEL void car_shifts(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), mode = item / job.table.rows, draw = item % job.table.rows;
    if (mode >= job.spectrum.rows)
        return;
    gs_car_mode precisions = mode_at(GS_CAR_ARGUMENT_NAMES, draw, mode);
    real shift = shift_of(GS_CAR_ARGUMENT_NAMES, draw, mode, precisions);
    if (job.draw_kind != GS_CAR_CONDITIONAL_MEAN)
        shift += GS_AT(table, draw, GS_CAR_NOISE_SD) *
                 gs_car_random_part(precisions.field_share, job.draw_kind, job.seed,
                                    job.first_draw + draw, mode);
    GS_AT(target, draw, mode) = shift;
}
