/* The density pass. A work-item sums one chunk of modes at one point. Adjacent work-items take the
 * same chunk, so they read each record together. The host defines GS_FIELD_TAUS and
 * GS_WITH_GRADIENT when it builds the program. */
#include "kernels/car/item.h"

GS_KERNEL void car_density(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), chunk = item / job.table.rows, point = item % job.table.rows;
    if (chunk >= job.target.columns)
        return;
    gs_car_points p = {GS_AT(table, point, GS_CAR_NOISE), GS_AT(table, point, GS_CAR_FIELD)};
    GS_UNROLL
    for (int j = 0; j < GS_FIELD_TAUS; j++)
        p.ratio[j] = GS_AT(table, point, GS_CAR_RATIOS + j);

    ulong first = chunk * job.chunk_modes;
    real sums[GS_CAR_MAX_SUMS] = {0};
    gs_car_add_modes(sums, &p, &GS_AT(spectrum, 0, first),
                     (int)min(job.chunk_modes, job.spectrum.columns - first), GS_FIELD_TAUS,
                     GS_WITH_GRADIENT);
    GS_UNROLL
    for (int i = 0; i < gs_car_sum_count(GS_FIELD_TAUS, GS_WITH_GRADIENT); i++)
        GS_AT(target, i * job.table.rows + point, chunk) = sums[i];
}
