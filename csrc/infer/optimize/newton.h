/* Newton's method with a line search. */
#ifndef GS_INFER_NEWTON_H
#define GS_INFER_NEWTON_H

#include "base/arena.h"
#include "infer/target.h"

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
    /* A curvature R that fits the start roughly, or NULL for the target's own there. */
    const double *reference;
    /* On the way to infinity, each step d has d'Rd above this. */
    double min_escape;
    /* NULL, or what the value loses for a unit of each parameter's absolute size. */
    const double *lasso;
} gs_newton_options;

typedef struct {
    gs_convergence outcome;
    size_t steps; /* of all the searches so far */
    double value; /* without the lasso's part */
    double *point;
    double *factor, *root; /* L L' is the curvature, and U U' its inverse */
    double amplification;  /* of that, as in linalg/host/dense.h */
    bool has_factor;
    bool is_flat;       /* the curvature was singular, and some of the reference was added */
    bool is_precise;    /* the factor is the target's own, and not Cholesky's */
    bool *is_unbounded; /* for each parameter, if the outcome is GS_UNBOUNDED */
} gs_maximum;

/* Check the arena, then set the point to start from. */
gs_maximum gs_maximum_take(gs_arena *arena, size_t size);

/* Goes on from the maximum's point, which may be that of an earlier search of a similar target.
 * If that one was GS_UNBOUNDED, so is this, as it starts too far out to tell. A start whose
 * value is not finite is a GS_ERROR_VALUE, which leaves that value in the maximum. */
gs_status gs_maximise(const gs_target *target, const gs_newton_options *rules, gs_maximum *maximum,
                      gs_call *call);

#endif
