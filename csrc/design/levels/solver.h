/* Solves with Z'WZ, for several columns at once. The major factor is eliminated exactly, and
 * preconditioned conjugate gradients solve for the minor ones. */
#ifndef GS_DESIGN_LEVELS_SOLVER_H
#define GS_DESIGN_LEVELS_SOLVER_H

#include "design/levels/level_table.h"
#include "design/levels/preconditioner.h"

/* The struct must not be moved. A zeroed one may be released. */
typedef struct {
    gs_weighting weighting;
    gs_preconditioner preconditioner;
    size_t iterations; /* of all the solves so far */
    gs_arena arena;
    /* Scratch for solves of up to `max_width` columns. The solution is built in `table`, on the
     * device. `totals` has a row for each major level. */
    size_t max_width;
    double *vectors, *scalars;
    gs_buffer table, totals;
    gs_store scratch;
} gs_level_solver;

/* Set the weights before solving. Release the solver even if this fails. */
gs_status gs_level_solver_init(gs_level_solver *solver, const gs_crossing *crossing,
                               const gs_null_space *null_space, gs_call *call);
void gs_level_solver_release(gs_level_solver *solver);

/* As gs_set_weights. */
gs_status gs_reweigh_solver(gs_level_solver *solver, const gs_buffer *weights, gs_call *call);

/* Whether any solve so far has been slow. */
static inline bool gs_is_weakly_connected(const gs_level_solver *solver) {
    return solver->preconditioner.price > 0;
}

/* Replaces the table b, which must lie in the range of Z', by a solution of Z'WZ u = b. It stops
 * once an estimate of the error e has e'Z'WZe <= goal. Where two parts of the graph are barely
 * linked, that estimate can be low by a factor as large as the number of rows. */
gs_status gs_solve_levels(gs_level_solver *solver, double *b, double goal, gs_call *call);

/* Subtracts from each column of X its weighted projection on Z, and adds the projection's effects
 * to `effects`. Each column has its own goal. */
gs_status gs_demean(gs_level_solver *solver, const gs_row_matrix *x, const double *goals,
                    gs_level_table *effects, gs_call *call);

#endif
