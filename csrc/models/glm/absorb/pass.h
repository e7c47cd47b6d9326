/* The pass over the sorted rows: each row's linear predictor, and the results of its row function.
 * It fills the rows' `scores` and `aux_terms` (kernels/absorb/pass.h). */
#ifndef GS_MODELS_GLM_ABSORB_PASS_H
#define GS_MODELS_GLM_ABSORB_PASS_H

#include "kernels/absorb/pass.h"
#include "models/glm/absorb/sorted_rows.h"

typedef struct {
    const gs_glm_design *design;
    const gs_sorted_rows *rows;
    gs_absorbed_job job;
    const double *vector;
    gs_buffer working; /* empty, or receives the working weights */
    bool wants_gradient;
} gs_absorbed_pass;

/* The job's dimensions, with no option set. */
gs_absorbed_job gs_plain_absorbed_job(const gs_glm_design *design, const gs_sorted_rows *rows);

/* Runs the pass. The totals are the sum of its values and then, with `wants_gradient`, X's. There
 * must be room for both. */
gs_status gs_run_absorbed_pass(const gs_absorbed_pass *pass, double *totals, gs_call *call);

/* Sums the last pass's `aux_terms`: for each class with cutpoints, and otherwise for all rows. */
gs_status gs_sum_aux_terms(const gs_sorted_rows *rows, double *sums, gs_call *call);

typedef struct {
    /* Runs the pass on the CPU, for the rows from `first` up to `end`, and adds to the totals. */
    void (*run)(const gs_absorbed_pass *pass, size_t first, size_t end, double *totals);
} gs_absorbed_loops;

#endif
