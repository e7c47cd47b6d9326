/* The last test for separation, under the log link.
 *
 * One overshooting step can push the separated rows so far out that their scores are lost in the
 * rounding of the others'. Newton's method then sees a maximum. But the rows of zeros whose weights
 * have *vanished* remain, and the rank of Z without them shows whether any effects rest on them
 * alone. */
#ifndef GS_MODELS_GLM_ABSORB_VANISHED_H
#define GS_MODELS_GLM_ABSORB_VANISHED_H

#include "models/glm/absorb/curvature.h"

/* Tests the search's maximum, and sets the curvature's `is_separated` if it is no true maximum.
 * `factors` are those of the sorted rows. */
gs_status gs_test_vanished_rows(gs_absorbed_curvature *curvature, const gs_coded *factors,
                                const gs_null_space *null_space, gs_call *call);

#endif
