/* Limited-memory BFGS: corrects an old curvature by the steps that have been taken since. */
#ifndef GS_INFER_LBFGS_H
#define GS_INFER_LBFGS_H

#include "base/arena.h"
#include "infer/optimize/factor.h"

enum { GS_LBFGS_MEMORY = 16 };

/* A row of `s` is a change in the point, and that row of `y` is the decrease in the gradient. The
 * oldest come first, and one more row is scratch. */
typedef struct {
    size_t size, count;
    double *s, *y;
} gs_lbfgs;

gs_lbfgs gs_lbfgs_alloc(gs_arena *arena, size_t size);

/* Records a step from the first point and gradient to the second, unless the density is not concave
 * along it. */
void gs_lbfgs_add(gs_lbfgs *lbfgs, const double *point, const double *gradient,
                  const double *next_point, const double *next_gradient);

/* Replaces a gradient by its quasi-Newton step, by the two-loop recursion. The factor is the
 * initial curvature. With `rescales`, that curvature is first scaled to fit the latest step. */
void gs_lbfgs_solve(const gs_lbfgs *lbfgs, const gs_factor *factor, bool rescales,
                    double *gradient);

#endif
