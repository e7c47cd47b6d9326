/* The options and the result of a search, which is one run of Newton's method (see newton.h). */
#ifndef GS_INFER_SEARCH_H
#define GS_INFER_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    GS_CONVERGED,
    GS_UNBOUNDED, /* the density keeps rising along some direction: there is no finite maximum */
    GS_UNFINISHED,
} gs_convergence;

typedef struct {
    /* Stop once the next step is shorter than this many standard errors, or than rounding can
     * resolve. */
    double tolerance;
    size_t max_steps;
    /* When the maximum is at infinity, each step d has d'Rd above this, where R is the reference
     * curvature of factor.h. Infinity means that the maximum is known to be finite. */
    double min_unbounded_step;
    /* NULL, or the L1 penalty on each parameter. */
    const double *lasso;
    /* On the way to a maximum at infinity, take many steps at once. */
    bool extrapolates;
    /* NULL, or how far each parameter should move in one step. The line search sees only the whole
     * density, and so lets a parameter that depends on a few rows overshoot far. */
    const double *max_moves;
} gs_newton_options;

typedef struct {
    gs_convergence convergence;
    size_t steps; /* of all the searches so far */
    double value; /* without the L1 penalty */
    double *point;
    bool *is_unbounded; /* for each parameter, if `convergence` is GS_UNBOUNDED */
} gs_maximum;

#endif
