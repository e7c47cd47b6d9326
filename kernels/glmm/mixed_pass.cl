/* Runs a pass of kernels/glmm/pass.h. A work-item takes one row. `trials` and `weights` may be
 * null.
 *
 * Option: GS_FAMILY_ROW, the name of the row function. */
#include "kernels/glm/layout.h"
#include "kernels/glmm/pass.h"
#include "kernels/math/glm/families.h"

GS_KERNEL void mixed_pass(gs_mixed_job job, ulong rows, uint group_count, uint value_count,
                          global const gs_group_place *places, global const uint *codes,
                          global const real *group_values, global const uint *cells,
                          global const uint *first_entries, global const real *entries,
                          global const real *vector, global const real *parameters,
                          global const real *y, global const real *trials,
                          global const real *weights, global const real *fixed, global real *values,
                          global real *scores, global real *working, global real *gradients,
                          global real *aux_scores, global real *cross_weights,
                          global real *aux_gradients) {
    ulong i = get_global_id(0);
    if (i >= rows)
        return;
    gs_grouped_rows z = {group_count, value_count, places, codes, group_values, cells};
    gs_mixed_results out = {values,     scores,        working,      gradients,
                            aux_scores, cross_weights, aux_gradients};
    real effect = 0;
    for (uint g = 0; g < group_count; g++)
        effect += gs_group_effect(z, gs_pass_place(job, z, g), g, i, vector);
    real variance = entries ? gs_group_form(z, i, entries, first_entries) : 0;
    if (job.kind == GS_SHIFT_PASS) {
        gradients[i] = gs_predictor_shift(job, variance, effect);
        return;
    }
    if (!gs_needs_row_function(job)) {
        gs_add_to_gradients(job, out, i, effect);
        return;
    }
    real shift = job.kind == GS_SHIFTED_WEIGHT_PASS ? gradients[i] : 0;
    parameters += job.has_cutpoints ? GS_CLASS_PARAMETERS * (uint)y[i] : 0;
    gs_row_input input = {y[i],          trials ? trials[i] : 1, fixed[i] + effect + shift,
                          parameters[0], parameters[1],          parameters[2]};
    gs_row row = gs_with_dispersion(job, GS_FAMILY_ROW(input));
    real weight = job.precision * (weights ? weights[i] : 1);
    if (job.kind == GS_SHIFTED_WEIGHT_PASS)
        working[i] += shift * weight * row.weight_d1;
    else
        gs_write_row(job, out, i, row, weight);
    if (job.kind == GS_DETERMINANT_PASS)
        gs_write_determinant_terms(job, out, i, row, weight, variance);
}
