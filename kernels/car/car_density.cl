/* A work-item takes one point and one part of the modes. Neighbours take the same part, so they
 * read each record together. GS_RATIOS and GS_WITH_SLOPES are constants of the program. */
#include "kernels/car/item.h"

GS_KERNEL void car_density(GS_CAR_ARGUMENTS) {
    ulong item = item_number(), part = item / job.table.rows, point = item % job.table.rows;
    if (part >= job.target.columns)
        return;
    gs_car_points p = {GS_AT(table, point, GS_CAR_NOISE), GS_AT(table, point, GS_CAR_FIELD)};
    GS_UNROLL
    for (int j = 0; j < GS_RATIOS; j++)
        p.ratio[j] = GS_AT(table, point, GS_CAR_RATIOS + j);

    ulong first = part * job.part_modes;
    real sums[GS_CAR_MAX_SUMS] = {0};
    gs_car_add_modes(sums, &p, &GS_AT(spectrum, 0, first),
                     (int)min(job.part_modes, job.spectrum.columns - first), GS_RATIOS,
                     GS_WITH_SLOPES);
    GS_UNROLL
    for (int i = 0; i < gs_car_sum_count(GS_RATIOS, GS_WITH_SLOPES); i++)
        GS_AT(target, i * job.table.rows + point, part) = sums[i];
}
