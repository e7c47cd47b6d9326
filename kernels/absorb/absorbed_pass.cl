/* Evaluates the sorted rows of a model with absorbed effects, as kernels/absorb/pass.h describes. A
 * work-item takes one row. Any pointer to data but `y` and `major` may be null, as may `working`
 * and `aux_terms`.
 *
 * Options: GS_SINGLE, and GS_FAMILY_ROW, the name of the row function. */
#include "kernels/absorb/pass.h"
#include "kernels/glm/layout.h"
#include "kernels/math/glm/families.h"

GS_KERNEL void absorbed_pass(gs_absorbed_job job, ulong rows, global real *x,
                             global const real *restrict y, global const real *restrict trials,
                             global const real *restrict weights,
                             global const real *restrict offset, global const uint *restrict major,
                             global const uint *restrict minor, global const real *restrict vector,
                             global real *restrict values, global real *restrict scores,
                             global real *restrict working, global real *restrict aux_terms) {
    ulong i = get_global_id(0);
    if (i >= rows)
        return;
    real eta = vector[job.first_major + major[i]];
    for (uint k = 0; k < job.minors; k++)
        eta += vector[job.first_minor + minor[i * job.minors + k]];
    for (uint j = 0; job.has_slopes && j < job.slopes; j++)
        eta += x[i * job.width + j] * vector[j];

    uint class_number = job.cutpoints ? (uint)y[i] : 0;
    global const real *parameters = vector + job.slopes + GS_CLASS_PARAMETERS * class_number;
    gs_row_input input = {y[i],          trials ? trials[i] : 1, eta + (offset ? offset[i] : 0),
                          parameters[0], parameters[1],          parameters[2]};
    gs_row row = GS_FAMILY_ROW(input);
    real weight = weights ? weights[i] : 1;
    values[i] = weight * gs_absorbed_value(job, row);
    scores[i] = job.wants_score_rows ? 1 : weight * row.score;
    if (working)
        working[i] = weight * gs_absorbed_weight(job, row);
    if (aux_terms)
        gs_write_aux_terms(job, row, weight, aux_terms + i * GS_AUX_TERMS);
    if (job.cutpoints && job.width)
        gs_write_cutpoint_columns(job, row, weight, class_number, x + i * job.width);
}
