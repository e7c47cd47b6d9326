/* Newton's method with a line search. */
#ifndef GS_INFER_NEWTON_H
#define GS_INFER_NEWTON_H

#include "base/arena.h"
#include "infer/target.h"

typedef enum {
    GS_CONVERGED,
    GS_UNBOUNDED, /* the density keeps rising along some direction: there is no finite maximum */
    GS_UNFINISHED,
} gs_outcome;

typedef enum {
    GS_ESTIMATED,
    GS_ALIASED, /* a combination of earlier parameters; it stays where it started */
    GS_RUNAWAY, /* moves along the direction that makes the outcome GS_UNBOUNDED */
} gs_standing;

typedef struct {
    gs_outcome outcome;
    size_t iterations;
    double value;
    double *point;
    double *root; /* U, with U U' the inverse curvature; zero for aliased parameters */
    gs_standing *standing;
} gs_maximum;

/* Stops once the next step is shorter than `tolerance` standard errors, or than rounding can
 * resolve. The result's arrays belong to `arena`. */
gs_status gs_maximise(const gs_target *target, double tolerance, size_t most_iterations,
                      gs_arena *arena, gs_maximum *maximum, gs_call *call);

#endif
