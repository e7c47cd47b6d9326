/* Preparing the slopes' columns: absorbing the effects from them, finding those that are aliased,
 * and making the others well conditioned.
 *
 * Afterwards the sorted X holds the *working* columns, which are
 *
 *     (the stored columns) * basis' - Z * means
 *
 * They are orthogonal to Z under the model's own weights. An aliased column is 0. */
#ifndef GS_MODELS_GLM_ABSORB_COLUMNS_H
#define GS_MODELS_GLM_ABSORB_COLUMNS_H

#include "design/levels/solver.h"
#include "models/glm/absorb/sorted_rows.h"

/* The arrays cover all the columns of the sorted X. */
typedef struct {
    double *basis; /* lower triangular */
    gs_level_table means;
    double *gram;           /* X'WX of the working columns */
    double total_weight;    /* the sum of W */
    double *within_lengths; /* of the stored columns, once the effects are absorbed */
    bool *is_aliased;
    bool *is_absorbed; /* it is aliased with Z alone */
    /* A combination of the stored columns, and a table of effects, whose sum is 0 in every row.
     * They are scaled as in gs_glm_find_aliases. */
    double *null_slopes, *null_effects;
} gs_working_columns;

/* The solver must have the model's weights. The results belong to `arena`, but for the means, which
 * must be released even if this fails. `is_dropped` is NULL, or marks columns that count as
 * aliased. */
gs_status gs_prepare_columns(gs_working_columns *columns, const gs_glm *model,
                             const gs_sorted_rows *rows, const bool *is_dropped,
                             gs_level_solver *solver, gs_arena *arena, gs_call *call);

/* The unit roundoff of the sorted rows' arithmetic. */
double gs_sorted_epsilon(const gs_sorted_rows *rows);

/* The least goal for the solver, as a share of a column's squared length. */
double gs_tightest_share(const gs_sorted_rows *rows);

#endif
