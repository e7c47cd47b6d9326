/* Wraps the density in the fixed part's priors, and that in the funnel and the covariances' priors.
 */
#include "models/glmm/sample/posterior.h"

#include <string.h>

#include "models/glm/likelihood.h"
#include "models/glmm/problem.h"
#include "models/glmm/sample/couplings.h"

static gs_status evaluate_likelihood(void *model, size_t count, const double *points,
                                     double *values, double *gradients, gs_call *call) {
    const gs_mixed_posterior *p = model;
    const gs_mixed_density *d = &p->density;
    size_t squares = d->effects.squares;
    gs_use_lanes(d, 0);
    for (size_t i = 0; i < count; i++)
        gs_set_lane(d, gs_lane_of_point(&d->latent, i),
                    (gs_mixed_point){points + i * d->size, p->root_entries + i * squares});
    GS_TRY(gs_run_density(d, call));
    for (size_t i = 0; i < count; i++)
        values[i] = gs_read_lane(d, gs_lane_of_point(&d->latent, i), points + i * d->size,
                                 gradients + i * d->size, p->by_roots + i * squares);
    return GS_OK;
}

static gs_status likelihood_curvature(void *model, const double *point, double *matrix,
                                      gs_call *call) {
    const gs_mixed_posterior *p = model;
    return gs_parameter_curvature(p->freezer, (gs_mixed_point){point, p->root_entries}, matrix,
                                  call);
}

/* Sets row i of the roots and of the fixed part's points. Returns theta's log prior, with the
 * funnel's Jacobian. */
static double split_point(const gs_mixed_posterior *p, size_t i, const double *point) {
    size_t n = p->fixed.size;
    double *roots = p->root_entries + i * p->density.effects.squares;
    double value = gs_find_roots(&p->roots, point + n, roots);
    return value + gs_widen(&p->funnel, roots, point,
                            memcpy(p->fixed_points + i * n, point, n * sizeof *point));
}

gs_mixed_point gs_locate_point(const gs_mixed_posterior *posterior, const double *point) {
    const gs_mixed_posterior *p = posterior;
    split_point(p, 0, point);
    gs_posterior_parameters(&p->fixed, p->fixed_points, p->located_parameters);
    memcpy(p->located_roots, p->root_entries, p->density.effects.squares * sizeof(double));
    return (gs_mixed_point){p->located_parameters, p->located_roots};
}

static gs_status evaluate(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    const gs_mixed_posterior *p = model;
    size_t size = p->target.size, n = p->fixed.size, squares = p->density.effects.squares;
    for (size_t i = 0; i < count; i++)
        p->log_priors[i] = split_point(p, i, points + i * size);
    GS_TRY(p->fixed.evaluate(p->fixed.model, count, p->fixed_points, values, p->fixed_gradients,
                             call));
    for (size_t i = 0; i < count; i++) {
        const double *point = points + i * size;
        double *gradient = gradients + i * size, *by_roots = p->by_roots + i * squares;
        values[i] += p->log_priors[i];
        memcpy(gradient, p->fixed_gradients + i * n, n * sizeof *gradient);
        gs_narrow_gradient(&p->funnel, p->root_entries + i * squares, point, gradient, by_roots);
        gs_theta_gradient(&p->roots, point + n, by_roots, gradient + n);
    }
    return GS_OK;
}

static void report(void *model, const double *point, double *draw) {
    const gs_mixed_posterior *p = model;
    split_point(p, 0, point);
    p->fixed.report(p->fixed.model, p->fixed_points, draw);
    gs_report_theta(&p->roots, point + p->fixed.size, draw + gs_reported_size(&p->fixed));
}

gs_status gs_mixed_posterior_init(gs_mixed_posterior *posterior, const gs_posterior_input *input,
                                  gs_coef_status *coef_status, gs_call *call) {
    gs_mixed_posterior *p = posterior;
    gs_arena *arena = &p->arena;
    *p = (gs_mixed_posterior){.model = *input->model};
    GS_TRY(gs_check_mixed_model(input->model, call));
    GS_TRY(gs_glm_posterior_init(&p->plain, input->model, input->priors, arena, coef_status, call));
    if (!p->plain.mode)
        return GS_OK;
    GS_TRY(gs_density_init(&p->density,
                           &(gs_density_input){&p->model, p->plain.map.options, input->groups,
                                               input->group_count, input->chains},
                           call));
    GS_TRY(gs_group_roots_init(&p->roots, &p->density.effects, input->block_priors, arena, call));

    size_t points = p->density.lanes.width, squares = p->density.effects.squares;
    gs_target likelihood = gs_glm_base_target(input->model, &p->plain.map.coordinates);
    likelihood.model = p;
    likelihood.evaluate = evaluate_likelihood;
    likelihood.curvature = likelihood_curvature;
    GS_TRY(gs_posterior_target(&likelihood, &p->plain.map.priors, points, arena, &p->fixed, call));
    p->target = (gs_target){.size = p->fixed.size + p->roots.size,
                            .reported = gs_reported_size(&p->fixed) + p->roots.size,
                            .model = p,
                            .evaluate = evaluate,
                            .report = report};
    p->anchor = gs_arena_doubles(arena, p->target.size);
    p->margins = gs_arena_doubles(arena, p->target.size);
    p->located_parameters = gs_arena_doubles(arena, p->fixed.size);
    p->located_roots = gs_arena_doubles(arena, squares);
    p->standardized = gs_arena_doubles(arena, gs_glm_standardized_size(&p->model.design));
    p->root_entries = gs_arena_doubles(arena, points * squares);
    p->by_roots = gs_arena_doubles(arena, points * squares);
    p->fixed_points = gs_arena_doubles(arena, points * p->fixed.size);
    p->fixed_gradients = gs_arena_doubles(arena, points * p->fixed.size);
    p->log_priors = gs_arena_doubles(arena, points);
    return gs_arena_check(arena, call);
}

void gs_mixed_posterior_release(gs_mixed_posterior *posterior) {
    gs_density_release(&posterior->density);
    gs_arena_free(&posterior->arena);
}
