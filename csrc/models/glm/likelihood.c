#include "models/glm/likelihood.h"

#include <float.h>
#include <math.h>

#include "models/glm/passes/passes.h"
#include "models/glm/rows/information.h"

/* The precision, in the units of the passes' weights. */
static gs_derivatives factor_of(const gs_glm *model, const double *stored) {
    gs_derivatives precision = gs_precision(model->design.family, gs_glm_shape(model, stored));
    double unit = model->sides.weight_unit;
    return (gs_derivatives){precision.value * unit, precision.d1 * unit, precision.neg_d2 * unit};
}

/* Turns a pass's totals into the log-likelihood's, and gives the saturated part. */
static gs_derivatives complete(const gs_glm *model, const double *stored, double *totals) {
    size_t count = gs_glm_total_count(&model->design);
    gs_derivatives factor = factor_of(model, stored);
    gs_derivatives saturated = gs_saturated_sum(&model->saturated, gs_glm_shape(model, stored));
    double by_precision = factor.d1 == 0 ? 0 : factor.d1 * totals[GS_VALUE_TOTAL];
    for (size_t i = 0; i < count; i++)
        totals[i] *= factor.value;
    totals[GS_VALUE_TOTAL] += saturated.value;
    if (gs_has_shape(model->design.family))
        totals[count - 1] += by_precision + saturated.d1;
    return saturated;
}

gs_status gs_glm_value_and_gradient(const gs_glm *model, const gs_sparse *to_stored, size_t count,
                                    const double *points, double *values, double *gradients,
                                    gs_call *call) {
    size_t size = to_stored->outputs, each = gs_glm_total_count(&model->design);
    gs_arena arena = {0};
    double *stored = gs_arena_take_raw(&arena, gs_size_product(count, size + each), sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    if (status != GS_OK)
        return status;
    double *totals = stored + count * size;
    for (size_t i = 0; i < count; i++)
        gs_sparse_apply(to_stored, points + i * to_stored->inputs, stored + i * size);
    status = gs_glm_ask_totals(model, count, stored, totals, call);
    for (size_t i = 0; status == GS_OK && i < count; i++, totals += each) {
        complete(model, stored + i * size, totals);
        values[i] = totals[GS_VALUE_TOTAL];
        gs_sparse_pull(to_stored, totals + GS_CONSTANT_TOTAL, gradients + i * to_stored->inputs);
    }
    gs_arena_free(&arena);
    return status;
}

bool gs_glm_is_concave(const gs_glm_design *design) {
    const gs_distribution *distribution = design->family->distribution;
    return !distribution->is_concave ||
           distribution->is_concave(design->family->link, design->setting);
}

/* The stand-in leaves out what couples the shape to the coefficients, whose mean is 0. Its entry
 * for the shape keeps a step from changing that by more than its own size. */
static gs_status add_shape(const gs_glm *model, const double *stored, bool is_exact, double *matrix,
                           gs_arena *arena, gs_call *call) {
    size_t n = gs_glm_stored_size(&model->design), last = n - 1;
    double *totals = gs_arena_doubles(arena, n + 1), *row = matrix + last * n;
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask_totals(model, 1, stored, totals, call));
    gs_derivatives factor = factor_of(model, stored);
    for (size_t j = 0; j < last; j++)
        matrix[j * n + last] = row[j] =
            is_exact ? row[j] - factor.d1 * totals[GS_CONSTANT_TOTAL + j] : 0;
    row[last] += factor.neg_d2 * totals[GS_VALUE_TOTAL];
    row[last] += complete(model, stored, totals).neg_d2;
    if (!is_exact)
        row[last] = fabs(row[last]) + fabs(totals[n]) / stored[last];
    return GS_OK;
}

static gs_status find_curvature(const gs_glm *model, const gs_sparse *to_stored,
                                const double *point, bool is_exact, double *result, gs_arena *arena,
                                gs_call *call) {
    size_t n = to_stored->outputs;
    double *stored = gs_arena_doubles(arena, n), *matrix = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_sparse_apply(to_stored, point, stored);
    bool is_observed = is_exact || gs_glm_is_concave(&model->design);
    gs_query query = gs_information_at(is_observed ? GS_OBSERVED : GS_EXPECTED, stored);
    query.with_shape = true;
    GS_TRY(gs_glm_ask(model, &query, matrix, call));
    double factor = factor_of(model, stored).value;
    for (size_t at = 0; at < n * n; at++)
        matrix[at] *= factor;
    if (gs_has_shape(model->design.family))
        GS_TRY(add_shape(model, stored, is_exact, matrix, arena, call));
    return gs_sparse_pull_matrix(to_stored, matrix, result, call);
}

gs_status gs_glm_curvature(const gs_glm *model, const gs_sparse *to_stored, const double *point,
                           double *matrix, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_curvature(model, to_stored, point, false, matrix, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_hessians(const gs_glm *model, const gs_sparse *to_stored, size_t count,
                          const double *points, double *hessians, gs_call *call) {
    size_t n = to_stored->inputs;
    for (size_t i = 0; i < count; i++) {
        gs_arena arena = {0};
        double *hessian = hessians + i * n * n;
        gs_status status =
            find_curvature(model, to_stored, points + i * n, true, hessian, &arena, call);
        gs_arena_free(&arena);
        GS_TRY(status);
        for (size_t at = 0; at < n * n; at++)
            hessian[at] = -hessian[at];
    }
    return GS_OK;
}

gs_target gs_glm_blank_target(const gs_glm *model, const gs_coordinates *coordinates) {
    /* From here on, X'WX takes longer than several gradients, and is worth the extra steps. */
    const size_t costly_size = 12, costly_work = 1 << 20;
    const double host_noise = 1e-13; /* from factoring thousands of columns in float64 */
    const gs_glm_design *design = &model->design;
    size_t size = coordinates->size;
    double epsilon = gs_glm_is_single(design) ? FLT_EPSILON : DBL_EPSILON;
    bool is_first = coordinates->level != GS_NOWHERE && coordinates->pivot == coordinates->level;
    return (gs_target){.size = size,
                       .epsilon = epsilon,
                       .rank_tolerance = 16 * epsilon + host_noise,
                       .origin = is_first ? design->y_centre - design->offset_centre : 0,
                       .rows = model->summary.rows,
                       .is_exact = gs_glm_is_concave(design),
                       .is_costly = size >= costly_size && design->rows * size >= costly_work};
}

gs_status gs_glm_check_extras(const gs_glm *model, size_t count, const double *parameters,
                              gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t size = gs_glm_size(model);
    for (size_t i = 0; i < count; i++) {
        const double *extras = parameters + (i + 1) * size - design->extras;
        if (gs_has_shape(design->family) && !(extras[0] > 0))
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "params must end in a %s above 0, but vector %zu has %g",
                           design->family->distribution->aux->name, i, extras[0]);
        for (size_t c = 1; c < gs_glm_cuts(design); c++)
            if (!(extras[c] > extras[c - 1]))
                return GS_FAIL(
                    call, GS_ERROR_VALUE,
                    "params must end in cutpoints that rise, but vector %zu has %.17g and "
                    "then %.17g",
                    i, extras[c - 1], extras[c]);
    }
    return GS_OK;
}
