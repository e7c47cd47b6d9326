/* The probe: random outcomes that show which directions a sandwich can never estimate, whatever y
 * is.
 *
 * If one row or one cluster alone determines a combination of the coefficients, the fit leaves a
 * score of 0 along that combination. A least-squares fit to noise reveals the same combinations. It
 * depends neither on the family nor on how well the real fit has converged. */
#ifndef GS_MODELS_GLM_ROWS_PROBE_H
#define GS_MODELS_GLM_ROWS_PROBE_H

#include "models/glm/query.h"

/* Computes each row's residual: noise with a variance near 1, minus X times the first coefficient
 * block of the query's vector. It is 0 for padding and for inactive rows. The query's `probe` is
 * the seed. */
gs_status gs_probe_residuals(const gs_glm *chunk, const gs_query *query, gs_arena *arena,
                             double **residuals, gs_call *call);

#endif
