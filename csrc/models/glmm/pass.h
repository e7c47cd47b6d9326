/* The passes over a mixed model's rows (kernels/glmm/pass.h), in the order of its grouping. */
#ifndef GS_MODELS_GLMM_PASS_H
#define GS_MODELS_GLMM_PASS_H

#include "design/groups/grouping.h"
#include "kernels/glmm/pass.h"
#include "models/glm/model.h"

/* A zeroed struct may be released. */
typedef struct {
    const gs_glm_design *design;
    const gs_grouping *z;
    gs_store store;
    gs_buffer y, trials, weights;
    gs_buffer fixed; /* the offset plus X times the coefficients */
    /* The results of gs_mixed_results. `working` has a 0 for each inactive row too. */
    gs_buffer values, scores, working, gradients, aux_scores, cross_weights, aux_gradients;
    gs_cells classes; /* with cutpoints */

    /* What the next pass is to use, as in kernels/glm/layout.h and gs_mixed_job. */
    double *row_parameters, precision;
} gs_mixed_rows;

/* Without `has_gradients`, only a value pass may be run. Release the rows even if this fails. */
gs_status gs_mixed_rows_init(gs_mixed_rows *rows, const gs_glm *model, const gs_grouping *z,
                             bool has_gradients, gs_call *call);
void gs_mixed_rows_release(gs_mixed_rows *rows);

/* The arrays are on the host. */
typedef struct {
    uint32_t kind;
    const double *vector; /* a value for each effect */
    const double
        *entries; /* for a determinant or a shift pass: the effects' conditional covariance */
    bool uses_expected, has_averages;
    double *total; /* NULL, or receives the sum of a value pass's values */
    double shift;
} gs_mixed_pass;

gs_status gs_run_mixed_pass(const gs_mixed_rows *rows, const gs_mixed_pass *pass, gs_call *call);

/* Sums one of the rows' buffers. */
static inline gs_status gs_sum_all_rows(const gs_grouping *z, gs_buffer values, double *sum,
                                        gs_call *call) {
    return gs_sum_cells(&z->all_cell, &(gs_cell_job){values, gs_ones, gs_ones}, sum, call);
}

/* The CPU's loop, over the rows from `first` up to `end`. It returns the sum of their values. */
typedef struct {
    double (*run)(const gs_mixed_rows *rows, const gs_mixed_pass *pass, gs_mixed_job job,
                  size_t first, size_t end);
} gs_mixed_loops;

#endif
