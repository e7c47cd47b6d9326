#include "models/glm/fit.h"

#include <math.h>

#include "linalg/dense.h"

void gs_glm_report_standing(const gs_glm *model, const gs_maximum *maximum, gs_standing *standing) {
    for (size_t i = 0; i < model->coordinates.size; i++)
        standing[i] = maximum->standing[model->coordinates.place[i]];
}

/* The root is mapped, not the covariance, so that variances stay sums of squares. */
static gs_status report_errors(const gs_map *to_natural, double *root, gs_glm_estimate *estimate,
                               gs_arena *arena, gs_call *call) {
    size_t n = to_natural->inputs;
    double *natural_root = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    gs_transpose(root, n);
    for (size_t i = 0; i < n; i++)
        gs_map_apply(to_natural, root + i * n, natural_root + i * n);
    gs_transpose(natural_root, n);
    for (size_t i = 0; i < n; i++)
        estimate->standard_errors[i] = gs_norm(natural_root + i * n, n);
    return gs_multiply_transposed(estimate->covariance, natural_root, n, natural_root, n, call);
}

static void blank_aliased(gs_glm_estimate *estimate, size_t n) {
    for (size_t i = 0; i < n; i++) {
        if (estimate->standing[i] != GS_ALIASED)
            continue;
        estimate->parameters[i] = estimate->standard_errors[i] = NAN;
        for (size_t j = 0; j < n; j++)
            estimate->covariance[i * n + j] = estimate->covariance[j * n + i] = NAN;
    }
}

static gs_status fit(const gs_glm *model, double tolerance, size_t most_iterations,
                     gs_glm_estimate *estimate, gs_arena *arena, gs_call *call) {
    const gs_map *to_natural = &model->coordinates.working_to_natural;
    gs_target target = gs_glm_target(model);
    gs_maximum maximum;
    GS_TRY(gs_maximise(&target, tolerance, most_iterations, arena, &maximum, call));
    estimate->outcome = maximum.outcome;
    estimate->iterations = maximum.iterations;
    estimate->log_likelihood = maximum.value;
    gs_map_apply(to_natural, maximum.point, estimate->parameters);
    gs_glm_report_standing(model, &maximum, estimate->standing);
    GS_TRY(report_errors(to_natural, maximum.root, estimate, arena, call));
    blank_aliased(estimate, target.size);
    return GS_OK;
}

gs_status gs_glm_fit(const gs_glm *model, double tolerance, size_t most_iterations,
                     gs_glm_estimate *estimate, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = fit(model, tolerance, most_iterations, estimate, &arena, call);
    gs_arena_free(&arena);
    return status;
}
