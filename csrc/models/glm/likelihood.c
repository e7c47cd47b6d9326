/* Combines the passes' deviance with the saturated terms into the log-likelihood and its
 * derivatives. */
#include "models/glm/likelihood.h"

#include <float.h>
#include <math.h>

#include "models/glm/ask.h"

gs_derivatives gs_glm_scaled_precision(const gs_glm *model, double aux) {
    gs_derivatives precision = gs_precision(model->design.family, aux);
    double unit = model->row_data.weight_unit;
    return (gs_derivatives){precision.value * unit, precision.d1 * unit, precision.neg_d2 * unit};
}

static gs_derivatives scaled_precision(const gs_glm *model, const double *standardized) {
    return gs_glm_scaled_precision(model, gs_glm_scalar_aux(model, standardized));
}

/* Converts a pass's totals in place to those of the log-likelihood. Returns the saturated term. */
static gs_derivatives to_log_likelihood(const gs_glm *model, const double *standardized,
                                        double *totals) {
    size_t count = gs_glm_total_count(&model->design);
    gs_derivatives factor = scaled_precision(model, standardized);
    gs_derivatives saturated =
        gs_saturated_sum(&model->saturated, gs_glm_scalar_aux(model, standardized));
    double by_precision = factor.d1 == 0 ? 0 : factor.d1 * totals[GS_VALUE_TOTAL];
    for (size_t i = 0; i < count; i++)
        totals[i] *= factor.value;
    totals[GS_VALUE_TOTAL] += saturated.value;
    if (gs_has_scalar_aux(model->design.family))
        totals[count - 1] += by_precision + saturated.d1;
    return saturated;
}

static void scale_scores(const gs_glm *model, const double *standardized, size_t vector,
                         double *scores) {
    size_t count = model->design.rows * model->design.predictors;
    double factor = scaled_precision(model, standardized).value;
    for (size_t at = vector * count; factor != 1 && at < (vector + 1) * count; at++)
        scores[at] *= factor;
}

/* `offsets` may be NULL. */
static gs_status find_gradients(const gs_glm *model, const gs_sparse *to_standardized, size_t count,
                                const double *points, const gs_offsets *offsets, double *values,
                                double *gradients, gs_call *call) {
    size_t size = to_standardized->outputs, totals_per_vector = gs_glm_total_count(&model->design);
    gs_arena arena = {0};
    double *standardized = gs_arena_alloc_raw(
        &arena, gs_size_product(count, size + totals_per_vector), sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status != GS_OK)
        return status;
    double *totals = standardized + count * size;
    for (size_t i = 0; i < count; i++)
        gs_sparse_apply(to_standardized, points + i * to_standardized->inputs,
                        standardized + i * size);
    status = offsets ? gs_glm_offset_totals(model, count, standardized, *offsets, totals, call)
                     : gs_glm_ask_totals(model, count, standardized, totals, call);
    for (size_t i = 0; status == GS_OK && i < count; i++, totals += totals_per_vector) {
        if (offsets)
            scale_scores(model, standardized + i * size, i, offsets->scores);
        to_log_likelihood(model, standardized + i * size, totals);
        values[i] = totals[GS_VALUE_TOTAL];
        gs_sparse_apply_transposed(to_standardized, totals + GS_CONSTANT_TOTAL,
                                   gradients + i * to_standardized->inputs);
    }
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_value_and_gradient(const gs_glm *model, const gs_sparse *to_standardized,
                                    size_t count, const double *points, double *values,
                                    double *gradients, gs_call *call) {
    return find_gradients(model, to_standardized, count, points, NULL, values, gradients, call);
}

gs_status gs_glm_value_and_scores(const gs_glm *model, size_t count, const double *parameters,
                                  gs_offsets offsets, double *values, double *gradients,
                                  gs_call *call) {
    return find_gradients(model, &model->to_standardized, count, parameters, &offsets, values,
                          gradients, call);
}

bool gs_glm_is_concave(const gs_glm_design *design) {
    const gs_distribution *distribution = design->family->distribution;
    return !distribution->is_concave ||
           distribution->is_concave(design->family->link, design->row_parameter);
}

/* Fills in the row and column of the scalar auxiliary parameter. Unless `is_exact`, the cross terms
 * with the coefficients are set to their expectation, 0. The diagonal entry is then also enlarged,
 * so that a Newton step cannot change the parameter by more than its own size. */
static gs_status add_aux_curvature(const gs_glm *model, const double *standardized, bool is_exact,
                                   double *matrix, gs_arena *arena, gs_call *call) {
    size_t n = gs_glm_standardized_size(&model->design), last = n - 1;
    double *totals = gs_arena_doubles(arena, n + 1), *row = matrix + last * n;
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask_totals(model, 1, standardized, totals, call));
    gs_derivatives factor = scaled_precision(model, standardized);
    for (size_t j = 0; j < last; j++)
        matrix[j * n + last] = row[j] =
            is_exact ? row[j] - factor.d1 * totals[GS_CONSTANT_TOTAL + j] : 0;
    row[last] += factor.neg_d2 * totals[GS_VALUE_TOTAL];
    row[last] += to_log_likelihood(model, standardized, totals).neg_d2;
    if (!is_exact)
        row[last] = fabs(row[last]) + fabs(totals[n]) / standardized[last];
    return GS_OK;
}

static gs_status find_curvature(const gs_glm *model, const gs_sparse *to_standardized,
                                const double *point, bool is_exact, double *result, gs_arena *arena,
                                gs_call *call) {
    size_t n = to_standardized->outputs;
    double *standardized = gs_arena_doubles(arena, n), *matrix = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_apply(to_standardized, point, standardized);
    bool is_observed = is_exact || gs_glm_is_concave(&model->design);
    gs_query query = gs_information_at(is_observed ? GS_OBSERVED : GS_EXPECTED, standardized);
    query.with_aux = true;
    GS_TRY(gs_glm_ask(model, &query, matrix, call));
    double factor = scaled_precision(model, standardized).value;
    for (size_t at = 0; at < n * n; at++)
        matrix[at] *= factor;
    if (gs_has_scalar_aux(model->design.family))
        GS_TRY(add_aux_curvature(model, standardized, is_exact, matrix, arena, call));
    return gs_sparse_congruence(to_standardized, matrix, result, call);
}

gs_status gs_glm_curvature(const gs_glm *model, const gs_sparse *to_standardized,
                           const double *point, double *matrix, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_curvature(model, to_standardized, point, false, matrix, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_hessians(const gs_glm *model, const gs_sparse *to_standardized, size_t count,
                          const double *points, double *hessians, gs_call *call) {
    size_t n = to_standardized->inputs;
    for (size_t i = 0; i < count; i++) {
        gs_arena arena = {0};
        double *hessian = hessians + i * n * n;
        gs_status status =
            find_curvature(model, to_standardized, points + i * n, true, hessian, &arena, call);
        gs_arena_free(&arena);
        GS_TRY(status);
        for (size_t at = 0; at < n * n; at++)
            hessian[at] = -hessian[at];
    }
    return GS_OK;
}

gs_target gs_glm_base_target(const gs_glm *model, const gs_coordinates *coordinates) {
    /* From this many parameters, and this many rows times parameters, X'WX takes longer than
     * several gradients. It then pays to take more steps with fewer evaluations of the
     * curvature. */
    const size_t costly_size = 12, costly_work = 1 << 20;
    /* The rounding error of factoring thousands of columns in float64. */
    const double host_noise = 1e-13;
    const gs_glm_design *design = &model->design;
    size_t size = coordinates->size;
    double epsilon = gs_glm_is_single(design) ? FLT_EPSILON : DBL_EPSILON;
    bool is_first =
        coordinates->intercept != GS_NO_INDEX && coordinates->pivot == coordinates->intercept;
    return (gs_target){.size = size,
                       .epsilon = epsilon,
                       .rank_tolerance = 16 * epsilon + host_noise,
                       .origin = is_first ? design->y_centre - design->offset_centre : 0,
                       .rows = model->summary.rows,
                       .is_exact = gs_glm_is_concave(design),
                       .is_costly = size >= costly_size && design->rows * size >= costly_work};
}

gs_status gs_glm_check_aux(const gs_glm *model, size_t count, const double *parameters,
                           gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t size = gs_glm_size(model);
    for (size_t i = 0; i < count; i++) {
        const double *aux = parameters + (i + 1) * size - design->aux_count;
        if (gs_has_scalar_aux(design->family) && !(aux[0] > 0))
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "params must end in a %s above 0, but vector %zu has %g",
                           design->family->distribution->aux->name, i, aux[0]);
        for (size_t c = 1; c < gs_glm_cutpoint_count(design); c++)
            if (!(aux[c] > aux[c - 1]))
                return GS_FAIL(
                    call, GS_ERROR_VALUE,
                    "params must end in cutpoints that rise, but vector %zu has %.17g and "
                    "then %.17g",
                    i, aux[c - 1], aux[c]);
    }
    return GS_OK;
}
