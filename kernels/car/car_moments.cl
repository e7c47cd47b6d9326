/* The moments pass. A work-item updates one mode's moments with all the draws. */
#include "kernels/car/item.h"

GS_KERNEL void car_moments(GS_CAR_ARGUMENTS) {
    ulong mode = item_number();
    if (mode >= job.spectrum.rows)
        return;
    gs_car_moments m = {GS_AT(target, mode, 0), GS_AT(target, mode, 1), GS_AT(target, mode, 2)};
    for (ulong draw = 0; draw < job.table.rows; draw++) {
        gs_car_mode precisions = mode_at(GS_CAR_ARGUMENT_NAMES, draw, mode);
        m = gs_car_add_draw(m, precisions, shift_of(GS_CAR_ARGUMENT_NAMES, draw, mode, precisions),
                            GS_AT(table, draw, GS_CAR_NOISE_SD),
                            GS_AT(table, draw, GS_CAR_DRAW_WEIGHT));
    }
    GS_AT(target, mode, 0) = m.mean;
    GS_AT(target, mode, 1) = m.squares;
    GS_AT(target, mode, 2) = m.variance;
}
