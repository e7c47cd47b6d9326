/* Solving with the information of absorbed effects, for the errors of averages that depend on them.
 */
#ifndef GS_MODELS_GLM_ABSORB_SOLVE_H
#define GS_MODELS_GLM_ABSORB_SOLVE_H

#include "design/levels/codes.h"

typedef struct {
    const gs_coded *factors; /* their codes are checked as in design/levels/codes.h */
    size_t factor_count, rows;
    const double *weights; /* a row is left out unless its weight is positive */
    size_t count;
    /* `count` vectors, each with an entry for every level of one factor after another. */
    double *vectors;
} gs_level_equations;

/* Replaces each vector b, which must lie in the range of Z', by a solution of Z'WZ u = b. */
gs_status gs_solve_level_equations(const gs_level_equations *equations, gs_call *call);

#endif
