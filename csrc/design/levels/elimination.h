/* A sparse Cholesky factorisation of S, what is left of Z'WZ once the major factor is eliminated.
 * It is the preconditioner for factors that are weakly connected.
 *
 * Levels are eliminated roughly in order of least degree. Chains, trees and bands then cause little
 * fill. What remains once the work or the fill passes its limit is the *core*. A small core is
 * factored densely. A large one is usually well connected, so its diagonal stands in for it.
 *
 * S may be singular. A level whose pivot vanishes is held at 0.
 *
 * With two factors S is a graph's Laplacian, and there is a way through a core that is large but
 * not well connected, such as that of a map. The clique that an elimination makes is replaced by a
 * random tree that equals it on average. That causes no fill, and gives an approximate
 * factorisation. */
#ifndef GS_DESIGN_LEVELS_ELIMINATION_H
#define GS_DESIGN_LEVELS_ELIMINATION_H

#include "design/levels/crossing.h"
#include "design/levels/graph.h"

typedef enum {
    GS_NOT_FACTORED, /* S has too many entries */
    GS_OVER_LIMITS,  /* more effort, or sampling, would leave a smaller core */
    GS_APPROXIMATE,  /* nothing would do better */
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

/* The work of forming S. `codes` are the rows' minor levels, on the host. */
gs_status gs_forming_work(const gs_crossing *crossing, const uint32_t *codes, double *work,
                          gs_call *call);

typedef struct {
    const gs_crossing *crossing;
    const uint32_t *codes;
    const double *weights;  /* for each row, or NULL for weights of 1 */
    const double *diagonal; /* of Z'WZ, as a table */
    const bool *is_pinned;  /* NULL, or the minor levels to hold at 0 */
    double ridge;           /* the share of the minor levels' diagonal to add to S */
    double effort;          /* 1 or more; it multiplies the limits on work and fill */
    bool samples;           /* replace large cliques by trees; there must be one minor factor */
} gs_elimination_input;

gs_status gs_eliminate(gs_elimination *elimination, const gs_elimination_input *input,
                       gs_call *call);
void gs_elimination_release(gs_elimination *elimination);

/* Solves in place. `b` has a row of `width` values for each minor level. */
gs_status gs_elimination_solve(const gs_elimination *elimination, size_t width, double *b,
                               gs_call *call);

/* Subtracts a multiple of one row of a matrix from another row. */
static inline void gs_subtract_level_row(double *matrix, size_t width, size_t target, double factor,
                                         size_t source) {
    double *restrict to = matrix + target * width;
    const double *restrict from = matrix + source * width;
    for (size_t j = 0; j < width; j++)
        to[j] -= factor * from[j];
}

#endif
