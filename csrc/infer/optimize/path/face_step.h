/* A path search's step with no matrix. The face is the parameters that gs_path_may_move. With their
 * signs fixed the objective is smooth there, so it takes an L-BFGS step. */
#ifndef GS_INFER_PATH_FACE_STEP_H
#define GS_INFER_PATH_FACE_STEP_H

#include "infer/optimize/path/state.h"

extern const gs_factor_ops gs_face_ops; /* only `solve` and `diagonal` */

/* The sign of a parameter, or the one that it takes on leaving 0. */
static inline double gs_face_sign(const gs_path_search *search, size_t j) {
    double x = search->best.point[j];
    return copysign(1, x != 0 ? x : search->state.gradient[j]);
}

/* Sets the search's `direction` and its decrement. */
void gs_face_step(gs_path_search *search);

#endif
