/* How the effects respond to the coefficients and cutpoints, and the curvature that those then
 * have. */
#ifndef GS_MODELS_GLMM_SAMPLE_COUPLINGS_H
#define GS_MODELS_GLMM_SAMPLE_COUPLINGS_H

#include "models/glmm/sample/freezing.h"

/* After gs_freeze at the same point, sets the couplings to the coefficients and cutpoints. It takes
 * a solve for every GS_LANE_QUAD of them. */
gs_status gs_couple_parameters(gs_freezer *freezer, gs_mixed_point point, gs_call *call);

/* Drops the couplings to coefficients that the effects hardly respond to, if no combination of
 * coefficients then gains much curvature. */
gs_status gs_prune_couplings(gs_freezer *freezer, gs_mixed_point point, gs_call *call);

/* Writes a positive semi-definite stand-in for minus the Hessian by the parameters, at z = 0. */
gs_status gs_parameter_curvature(gs_freezer *freezer, gs_mixed_point point, double *matrix,
                                 gs_call *call);

#endif
