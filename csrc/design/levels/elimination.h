/* A sparse Cholesky factorisation of S, what is left of Z'WZ once the major factor is eliminated.
 * It is the preconditioner for factors that are weakly connected.
 *
 * Levels are eliminated roughly in order of least degree. Chains, trees and bands then cause little
 * fill. What remains is the *core*. A small core is factored densely. A large one is a well
 * connected part of the graph, so its diagonal stands in for it. */
#ifndef GS_DESIGN_LEVELS_ELIMINATION_H
#define GS_DESIGN_LEVELS_ELIMINATION_H

#include "design/levels/crossing.h"
#include "design/levels/graph.h"

typedef enum {
    GS_NOT_FACTORED, /* S has too many entries */
    GS_OVER_BUDGET,  /* a larger budget would leave a smaller core */
    GS_LARGE_CORE,
    GS_FULLY_FACTORED,
} gs_elimination_extent;

/* Work is counted in updates of one entry. A zeroed struct may be released. */
typedef struct {
    gs_elimination_extent extent;
    double work;
    size_t levels, eliminated, core_size;
    uint32_t *order; /* the eliminated levels, and then the core */
    size_t *starts;  /* of each eliminated level's column, in `entries` */
    gs_neighbour *entries;
    double *inverse_pivots; /* by level; 1 in a dense core, and 0 for a level that is held at 0 */
    double *core_factor, *core_vector;
    gs_arena arena;
} gs_elimination;

/* The work of forming S. */
gs_status gs_forming_work(const gs_crossing *crossing, double *work, gs_call *call);

typedef struct {
    const gs_crossing *crossing;
    const double *weights;  /* for each row, or NULL for weights of 1 */
    const double *diagonal; /* of Z'WZ, as a table */
    const bool *is_pinned;  /* the minor levels to hold at 0 */
    double budget;          /* for the work that follows the forming of S */
} gs_elimination_input;

gs_status gs_eliminate(gs_elimination *elimination, const gs_elimination_input *input,
                       gs_call *call);
void gs_elimination_release(gs_elimination *elimination);

/* Solves in place. `b` has a row of `width` values for each minor level. */
gs_status gs_elimination_solve(const gs_elimination *elimination, size_t width, double *b,
                               gs_call *call);

#endif
