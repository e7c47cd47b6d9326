/* What the OpenCL kernels of CAR models share. They all take the same arguments. */
#ifndef GS_KERNELS_CAR_ITEM_H
#define GS_KERNELS_CAR_ITEM_H

#include "kernels/common/elements.h"
#include "kernels/math/car_runs.h"

#define GS_CAR_ARGUMENTS                                                                           \
    gs_car_job job, global const real *restrict table, global const real *restrict spectrum,       \
        global const real *restrict columns, global real *restrict target

#define GS_AT(matrix, row, column) (matrix)[gs_entry(&job.matrix, 0, row, column)]

GS_INLINE gs_lanes gs_lanes_log(gs_lanes x) {
    return gs_log(x);
}

GS_INLINE bool gs_lanes_all_at_least(gs_lanes x, real minimum) {
    return x >= minimum;
}

GS_INLINE gs_car_mode mode_at(GS_CAR_ARGUMENTS, ulong point, ulong mode) {
    real c = 0;
    for (uint j = 0; j < job.spectrum.columns; j++)
        c += GS_AT(table, point, GS_CAR_RATIOS + j) * GS_AT(spectrum, mode, j);
    return gs_car_mode_at(GS_AT(table, point, GS_CAR_NOISE), GS_AT(table, point, GS_CAR_FIELD), c);
}

GS_INLINE real shift_of(GS_CAR_ARGUMENTS, ulong draw, ulong mode, gs_car_mode precisions) {
    uint rank = job.columns.columns - 1;
    real residual = GS_AT(columns, mode, rank), excluded = 0;
    for (uint i = 0; i < rank; i++) {
        real entry = GS_AT(columns, mode, i);
        residual -= entry * GS_AT(table, draw, GS_CAR_COEFFICIENTS + i);
        excluded += entry * GS_AT(table, draw, GS_CAR_COEFFICIENTS + rank + i);
    }
    return gs_car_shift(precisions, residual, excluded);
}

#define GS_CAR_ARGUMENT_NAMES job, table, spectrum, columns, target

#endif
