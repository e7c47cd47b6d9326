/* Correcting a curvature by the steps that have been taken since, as limited-memory BFGS does. */
#ifndef GS_INFER_SECANTS_H
#define GS_INFER_SECANTS_H

#include "base/arena.h"

enum { GS_MAX_SECANTS = 16 };

typedef struct {
    size_t size, count;
    double *moves, *falls; /* of the point and of the gradient, oldest first, and a spare row */
} gs_lbfgs;

gs_lbfgs gs_secants_take(gs_arena *arena, size_t size);

/* Records a step from the first point and gradient to the second, unless the density is not concave
 * along it. */
void gs_secants_add(gs_lbfgs *secants, const double *point, const double *gradient,
                    const double *next_point, const double *next_gradient);

/* Replaces a gradient by its Newton step, for the curvature L L' as corrected. With `rescales`,
 * that is first scaled to fit the latest step. */
void gs_secants_solve(const gs_lbfgs *secants, const double *l, bool rescales, double *gradient);

#endif
