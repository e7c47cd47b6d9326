/* The latent part's metric. The transport treats crossed groups as independent, so a few directions
 * of z are far wider than the others: one group's effects can all rise while another's fall. */
#ifndef GS_MODELS_GLMM_SAMPLE_STRETCHING_H
#define GS_MODELS_GLMM_SAMPLE_STRETCHING_H

#include "models/glmm/sample/response.h"

/* Finds the extreme eigenvectors of the curvature in z at a point, and stretches the latent part
 * along them. */
gs_status gs_find_stretches(const gs_responder *responder, gs_mixed_point point, gs_latent *latent,
                            gs_call *call);

#endif
