/* Builds the penalised target, its factor and its start, and runs the search. */
#include "models/glm/fit/lasso_search.h"

#include <string.h>

#include "models/glm/fit/matrix_free.h"
#include "models/glm/fit/symmetric_lasso.h"
#include "models/glm/start.h"

enum { ALWAYS_DENSE = 200, MAX_DENSE = 2048 };

/* Compares the costs of the two kinds of Newton step. A dense step forms X'WX and factors it many
 * times. The other takes tens of passes. */
bool gs_prefers_matrix_free(const gs_glm *model) {
    const double factorisations = 60, passes = 30;
    double size = (double)gs_glm_size(model), rows = (double)model->design.rows;
    double width = gs_glm_row_width(model);
    double dense = rows * width * width / 2 + factorisations * size * size * size / 6;
    return size > ALWAYS_DENSE &&
           (size > MAX_DENSE || dense > passes * GS_PASS_COST * rows * width);
}

static gs_status regress(void *context, double *products, gs_call *call) {
    return gs_matrix_free_regress(context, products, call);
}

static gs_status find_start(gs_glm_search *s, gs_matrix_free *factor, const double *start,
                            gs_call *call) {
    const gs_coordinates *c = &s->objective.coordinates;
    if (start)
        return gs_coordinates_from_user(c, start, s->maximum.point, call);
    return gs_glm_start_point(&s->objective.model, c, (gs_regression){regress, factor},
                              s->maximum.point, call);
}

static gs_status search(gs_glm_search *s, gs_matrix_free *factor, gs_lasso_search_options options,
                        double *edf, gs_call *call) {
    double *point = s->maximum.point;
    GS_TRY(find_start(s, factor, options.start, call));
    /* Newton's method may take an inaccurate step for a sign of convergence. */
    do {
        size_t earlier_steps = s->maximum.steps;
        GS_TRY(options.searches_aux ? gs_search_with_aux(s, call)
                                    : gs_search_coefficients(s, call));
        if (s->outcome != GS_FIT_CONVERGED || factor->is_solved)
            break;
        s->outcome = GS_FIT_UNFINISHED;
        s->maximum.steps++; /* it took that last step too */
        s->options.max_steps -= gs_min(s->maximum.steps - earlier_steps, s->options.max_steps);
    } while (s->options.max_steps > 0);
    GS_TRY(gs_matrix_free_edf(factor, point, edf, call));
    if (factor->contrasts) {
        gs_spread_unbounded(factor->contrasts, s->maximum.is_unbounded);
        gs_sparse_apply(factor->contrasts, point, factor->optimizer);
        memcpy(point, factor->optimizer, factor->contrasts->outputs * sizeof *point);
    }
    return GS_OK;
}

gs_status gs_search_matrix_free(gs_glm_search *s, gs_lasso_search_options options, double *edf,
                                gs_arena *arena, gs_call *call) {
    gs_penalty penalty;
    const gs_sparse *contrasts = NULL;
    GS_TRY(gs_has_class_predictors(s->objective.model.design.family)
               ? gs_symmetric_target(&s->objective, options.penalty, arena, &contrasts, &penalty,
                                     &s->target, call)
               : gs_penalised_target(&s->objective, options.penalty, arena, &penalty, &s->target,
                                     call));
    s->options.lasso = penalty.lasso;
    s->maximum = gs_maximum_alloc(arena, s->target.size);
    gs_matrix_free *factor = gs_arena_alloc(arena, 1, sizeof *factor);
    GS_TRY(gs_arena_check(arena, call));
    s->own_factor = &factor->base;
    gs_status status = gs_matrix_free_init(factor, &s->objective, contrasts, &penalty, arena, call);
    if (status == GS_OK)
        status = search(s, factor, options, edf, call);
    gs_matrix_free_release(factor);
    return status;
}
