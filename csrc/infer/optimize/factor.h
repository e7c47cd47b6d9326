/* All that Newton's method knows of a target's curvature H: a factorisation that solves with it.
 *
 * A factor also holds a reference R. That is a fixed curvature which roughly fits the starting
 * point, and measures how far a step moves the fit even where H has vanished.
 *
 * dense_factor.h is the form for up to thousands of parameters. A model with more supplies its own,
 * with a gs_factor as its first member. */
#ifndef GS_INFER_FACTOR_H
#define GS_INFER_FACTOR_H

#include <stddef.h>

#include "base/call.h"

typedef struct gs_factor gs_factor;

typedef struct {
    /* Makes the reference ready at the starting point. If the factor holds nothing from an earlier
     * search, it then factorises R as a first H. */
    gs_status (*start)(gs_factor *self, const double *point, gs_call *call);

    /* Factorises H at this point. If H is singular and `may_damp` is set, it adds a multiple of R,
     * and sets `is_damped`. */
    gs_status (*update)(gs_factor *self, const double *point, bool may_damp, gs_call *call);

    /* Replaces b by the solution of H x = b. */
    void (*solve)(const gs_factor *self, double *b);

    /* Entry (j, j) of H, of the inverse of H, and of R. The inverse's entry needs only the right
     * order of magnitude, since it serves to detect a parameter that is going to infinity. */
    double (*diagonal)(const gs_factor *self, size_t j);
    double (*inverse_diagonal)(const gs_factor *self, size_t j);
    double (*reference_diagonal)(const gs_factor *self, size_t j);

    /* Sets `product` to R x. */
    void (*multiply_reference)(const gs_factor *self, const double *x, double *product);

    /* Needed only under an L1 penalty: the step of lasso.h, with the H of the last `update`. It
     * need not resolve a d'Hd below `goal`. */
    gs_status (*lasso_step)(gs_factor *self, const double *point, const double *gradient,
                            const double *penalties, double goal, double *step, gs_call *call);
} gs_factor_ops;

struct gs_factor {
    const gs_factor_ops *ops;
    /* How many times a solve magnifies relative errors in H. It is about the condition number of H
     * with its diagonal scaled to 1, and infinite if H is singular. */
    double amplification;
    bool is_damped;
};

/* Whether a Newton step still gains three digits, when H has relative errors of `epsilon`. */
static inline bool gs_factor_is_accurate(const gs_factor *factor, double epsilon) {
    return factor->amplification * epsilon < 1e-3;
}

#endif
