/* Freezes the log-likelihood as a quadratic around the effects' mode, which defines the transport.
 * All of it comes from passes over the rows, and nothing is factored. */
#ifndef GS_MODELS_GLMM_SAMPLE_FREEZING_H
#define GS_MODELS_GLMM_SAMPLE_FREEZING_H

#include "models/glmm/sample/response.h"

typedef struct {
    gs_mixed_density *density;
    gs_responder responder;
    double *mode;        /* an effect each; the search starts here */
    double *mode_scores; /* the scores' sums there */
    double *mode_totals; /* and the gradient by the parameters, at a precision of 1 */
    double *shares; /* of each parameter's curvature, the part that the effects' response cancels */
    double *precisions;                    /* each group's inverse covariance */
    double *parameters, *roots, *gradient; /* scratch */
} gs_freezer;

/* The mode starts at 0. */
gs_status gs_freezer_init(gs_freezer *freezer, gs_mixed_density *density, gs_store *store,
                          gs_call *call);

/* Finds the effects' mode at a point, and sets the anchor, H, b and the couplings to ancestors. */
gs_status gs_freeze(gs_freezer *freezer, gs_mixed_point point, gs_call *call);

/* Sets the mode to the transport's effects at a point, for z = 0. */
gs_status gs_move_mode(gs_freezer *freezer, gs_mixed_point point, gs_call *call);

/* Writes the `variances` of gs_warp_sds, from the frozen curvatures. */
void gs_sampling_variances(const gs_freezer *freezer, const double *parameters, double *variances);

/* Sets the lanes to the point, and every lane of the responder's effects to the mode. */
void gs_place_at_mode(const gs_freezer *freezer, gs_mixed_point point);

#endif
