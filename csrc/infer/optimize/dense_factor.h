/* The curvature as a Cholesky factor, from the target's `curvature` and `improve_factor`. */
#ifndef GS_INFER_DENSE_FACTOR_H
#define GS_INFER_DENSE_FACTOR_H

#include "infer/optimize/constraints.h"

/* The factor outlasts a search, so that the next search can start from it, and a model can compute
 * a covariance from it. */
typedef struct {
    gs_factor base;
    gs_factorisation factorisation;
    bool is_set;
    bool is_precise;   /* the target has improved the factorisation */
    double negligible; /* as in gs_split_rows */
    /* Receives the target's curvature. If it is NULL, each search allocates its own. */
    double *curvature;

    /* Valid only during a search. */
    const gs_target *target;
    const gs_symmetric *reference;
    double *damped;
    gs_arena *arena;
} gs_dense_factor;

/* Makes a factor that is not yet set, in the memory of this factorisation. */
gs_dense_factor gs_dense_factor_of(gs_factorisation factorisation);

/* Call gs_arena_check before using the factor. */
static inline gs_dense_factor gs_dense_factor_alloc(gs_arena *arena, size_t size) {
    return gs_dense_factor_of(gs_factorisation_alloc(arena, size));
}

/* Runs gs_maximise_constrained with this factor. `reference` is the matrix R of factor.h, or NULL
 * for the target's own curvature at the starting point. */
gs_status gs_maximise_dense(const gs_target *target, const gs_newton_options *options,
                            const gs_symmetric *reference, gs_dense_factor *factor,
                            gs_constraints *constraints, gs_maximum *maximum, gs_call *call);

#endif
