/* The determinant's part is a second difference of the Schur complement, as the weights are
 * shifted. docs/internals/mixed-method.md derives it. */
#include "models/glmm/coefficients.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

static const double shift = 3e-3; /* in conditional standard deviations */

gs_status gs_rough_curvature(gs_mixed_problem *problem, gs_call *call) {
    gs_mixed_system *system = &problem->system;
    double logdet;
    GS_TRY(gs_fixed_gram(&problem->fixed, problem->rows.working, system->gram, call));
    GS_TRY(gs_cross_fixed(system, problem->rows.working, call));
    GS_TRY(gs_eliminate_effects(system, true, &logdet, call));
    if (isnan(logdet))
        memcpy(system->schur, system->gram,
               problem->fixed.count * problem->fixed.count * sizeof(double));
    system->current = system->plain.numeric;
    return GS_OK;
}

static gs_status shift_weights(const gs_mode_search *search, const double *adjoint, double amount,
                               gs_call *call) {
    gs_mixed_problem *p = search->problem;
    GS_TRY(gs_run_mixed_pass(&p->rows, &(gs_mixed_pass){GS_VALUE_PASS, .vector = search->effects},
                             call));
    if (amount == 0)
        return GS_OK;
    GS_TRY(gs_find_effect_covariance(&p->system, call));
    GS_TRY(gs_run_mixed_pass(
        &p->rows, &(gs_mixed_pass){GS_SHIFT_PASS, adjoint, p->system.work, .shift = amount}, call));
    return gs_run_mixed_pass(
        &p->rows, &(gs_mixed_pass){GS_SHIFTED_WEIGHT_PASS, .vector = search->effects}, call);
}

/* The weights end as they began. */
gs_status gs_sparse_curvature(const gs_mode_search *search, const double *adjoint, double *matrix,
                              gs_call *call) {
    gs_mixed_problem *p = search->problem;
    size_t sparse = p->fixed.sparse;
    const double amounts[] = {shift, -shift, 0}, factor = 1 / (4 * shift * shift);
    memset(matrix, 0, sparse * sparse * sizeof *matrix);
    for (size_t k = 0; k < GS_COUNT(amounts); k++) {
        GS_TRY(shift_weights(search, adjoint, amounts[k], call));
        GS_TRY(gs_cross_groups(&p->z, p->rows.working, p->system.cross, call));
        GS_TRY(gs_rough_curvature(p, call));
        for (size_t i = 0; i < sparse; i++)
            gs_add_multiple(matrix + i * sparse, amounts[k] == 0 ? 1 - 2 * factor : factor,
                            p->system.schur + i * p->fixed.count, sparse);
    }
    return GS_OK;
}
