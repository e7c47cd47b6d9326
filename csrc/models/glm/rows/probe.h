/* Made-up outcomes, which show what a sandwich can estimate whatever y is.
 *
 * If one row or cluster alone determines some combination of the coefficients, the fit leaves it no
 * score along that combination, for any y. Least squares on noise shows the same combinations, and
 * depends neither on the family nor on how far a fit has converged. */
#ifndef GS_MODELS_GLM_ROWS_PROBE_H
#define GS_MODELS_GLM_ROWS_PROBE_H

#include "models/glm/query.h"

/* Each row's noise, of variance near 1, less X times the first block of the query's vector. It is 0
 * in the padding and in rows that do not count. The query's `probe` is the seed. */
gs_status gs_probe_residuals(const gs_glm *chunk, const gs_query *query, gs_arena *arena,
                             double **residuals, gs_call *call);

#endif
