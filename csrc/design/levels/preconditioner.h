/* The preconditioner for S (weighting.h), with the null space pinned.
 *
 * It starts as a diagonal, which suits factors that are well connected. Once slow iterations have
 * cost as much as a factorisation (elimination.h) would, it becomes that. A factorisation is kept
 * when the weights change, until the same happens again. Costs are counted, not timed, so the
 * choices repeat from run to run. */
#ifndef GS_DESIGN_LEVELS_PRECONDITIONER_H
#define GS_DESIGN_LEVELS_PRECONDITIONER_H

#include "design/levels/elimination.h"
#include "design/levels/null_space.h"
#include "design/levels/weighting.h"

typedef struct {
    const gs_weighting *weighting;
    const gs_null_space *null_space;
    bool *is_pinned;   /* for each minor level */
    uint32_t *anchors; /* for each leader, the level of its component that is pinned in its place */
    /* 0, unless some null vectors are unknown. This share of the diagonal of Z'WZ must then be
     * added to S, or rounding errors along them would keep the iteration from converging. */
    double ridge;
    gs_elimination elimination;
    double effort; /* with `samples`, as in gs_elimination_input */
    bool samples;
    bool is_fresh;         /* the factorisation is of the current weights */
    double wasted, price;  /* in the work of elimination.h; a price of 0 is not yet known */
    const uint32_t *codes; /* the rows' minor levels, on the host, once the price is known */
    gs_store store;
} gs_preconditioner;

/* Call gs_arena_check afterwards. */
gs_preconditioner gs_preconditioner_alloc(const gs_weighting *weighting,
                                          const gs_null_space *null_space, gs_arena *arena);

static inline void gs_preconditioner_release(gs_preconditioner *preconditioner) {
    gs_elimination_release(&preconditioner->elimination);
    gs_store_release(&preconditioner->store);
}

/* Call this whenever the weights have been set. */
void gs_reweigh_preconditioner(gs_preconditioner *preconditioner);

/* Records a solve's iteration, counted from 1, on `width` columns. That may change the
 * preconditioner. */
gs_status gs_count_iteration(gs_preconditioner *preconditioner, size_t number, size_t width,
                             bool *has_changed, gs_call *call);

/* Whether it is S itself, to within rounding. */
static inline bool gs_is_exact_preconditioner(const gs_preconditioner *preconditioner) {
    return preconditioner->is_fresh && preconditioner->elimination.extent == GS_FULLY_FACTORED;
}

/* Solves with the preconditioner, for `width` columns. The solution is 0 on pinned levels. */
gs_status gs_precondition(const gs_preconditioner *preconditioner, size_t width, const double *b,
                          double *solution, gs_call *call);

#endif
