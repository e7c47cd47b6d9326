/* Compares points, and freezes the transport again during the warm-up. */
#include "models/glmm/sample/anchor.h"

#include <math.h>
#include <string.h>

#include "models/glmm/problem.h"
#include "models/glmm/sample/couplings.h"
#include "models/glmm/sample/stretching.h"

double gs_point_distance(const gs_mixed_posterior *posterior, const double *a, const double *b) {
    const gs_mixed_posterior *p = posterior;
    const gs_glm *model = &p->model;
    size_t size = p->density.size, first_aux = size - model->design.aux_count;
    double *change = p->fixed_gradients, *standardized = p->standardized, largest = 0;
    memcpy(change, gs_locate_point(p, a).parameters, size * sizeof *change);
    const double *parameters = gs_locate_point(p, b).parameters;
    for (size_t j = 0; j < size; j++) {
        bool is_scalar_aux = j == first_aux && gs_has_scalar_aux(model->design.family);
        change[j] = is_scalar_aux ? log(change[j] / parameters[j]) : change[j] - parameters[j];
        largest = j < first_aux ? largest : fmax(largest, fabs(change[j]));
    }
    gs_sparse_apply(&p->plain.map.coordinates.to_standardized, change, standardized);
    for (size_t j = 0; !gs_is_linear_model(model) && j <= model->design.columns; j++)
        largest = fmax(largest, fabs(standardized[j]) / gs_glm_link_unit(model) *
                                    (j ? sqrt(gs_stored_mean_square(&model->scaling[j - 1])) : 1));
    for (size_t j = p->fixed.size; j < p->target.size; j++)
        largest = fmax(largest, fabs(a[j] - b[j]));
    return largest;
}

gs_status gs_settle_anchor(gs_mixed_posterior *posterior, gs_freezer *freezer, const double *point,
                           gs_call *call) {
    gs_mixed_posterior *p = posterior;
    GS_TRY(gs_prune_couplings(freezer, gs_locate_point(p, point), call));
    for (size_t j = 0; j < p->target.size; j++)
        p->anchor[j] = point[j] - p->margins[j];
    gs_mixed_point shrunk = gs_locate_point(p, p->anchor);
    memcpy(p->anchor, point, p->target.size * sizeof *point);
    return gs_find_stretches(&freezer->responder, shrunk, &p->density.latent, call);
}

static gs_status move_anchor(gs_store *scratch, gs_mixed_posterior *p, const double *point,
                             gs_call *call) {
    gs_freezer freezer;
    gs_mixed_point at = gs_locate_point(p, point);
    GS_TRY(gs_freezer_init(&freezer, &p->density, scratch, call));
    GS_TRY(gs_move_mode(&freezer, at, call));
    GS_TRY(gs_freeze(&freezer, at, call));
    GS_TRY(gs_couple_parameters(&freezer, at, call));
    return gs_settle_anchor(p, &freezer, point, call);
}

/* For a linear model the approximation is exact. Under a link with an edge, another transport could
 * take the chains past it. */
gs_status gs_reanchor(void *posterior, const double *point, gs_call *call) {
    gs_mixed_posterior *p = posterior;
    if (gs_is_linear_model(&p->model) || gs_has_edge(p->model.design.family) ||
        !(gs_point_distance(p, point, p->anchor) > gs_stale_distance))
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(p->density.lanes.store.device, move_anchor, p, point, call);
}
