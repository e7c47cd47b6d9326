/* The gradient of a mixed model's likelihood by the effects' covariance, and an approximation to
 * its expected information.
 *
 * Let r = Z's be the sums of the rows' scores at the mode, and T the traces of system.h. A linear
 * model's gradient is (sum of r r' - T) / 2, and the two terms have the same expectation. */
#ifndef GS_MODELS_GLMM_INFORMATION_H
#define GS_MODELS_GLMM_INFORMATION_H

#include "models/glmm/system.h"

typedef struct {
    double *scores;           /* r */
    double *squares, *traces; /* block matrices: the sum of r r' over the levels, and T */
} gs_effect_moments;

gs_status gs_effect_moments_new(gs_effect_moments *moments, const gs_grouping *z, gs_store *store,
                                gs_call *call);

/* Computes the scores and their squares from the spherical mode z. */
gs_status gs_find_effect_scores(const gs_effect_moments *moments, const gs_covariance *covariance,
                                const double *z, gs_call *call);

/* Writes the information for the cones' coordinates, in rows that are `step` apart. */
gs_status gs_covariance_information(const gs_mixed_system *system, const gs_effect_moments *moments,
                                    double *information, size_t step, gs_call *call);

#endif
