/* A work-item takes one mode of one draw. */
#include "kernels/car/item.h"

GS_KERNEL void car_shifts(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), mode = item / job.table.rows, draw = item % job.table.rows;
    if (mode >= job.spectrum.rows)
        return;
    gs_car_mode weighed = weigh(GS_CAR_PASSED, draw, mode);
    real shift = shift_of(GS_CAR_PASSED, draw, mode, weighed);
    if (job.scatter != GS_CAR_NO_SCATTER)
        shift += GS_AT(table, draw, GS_CAR_DEVIATION) *
                 gs_car_scatter(weighed.kept, job.scatter, job.seed, job.first_draw + draw, mode);
    GS_AT(target, draw, mode) = shift;
}
