/* A mixed model's rows as its sampler reads them, and the pass over them (kernels/glmm/rows.h).
 *
 * A pass reads the coefficients and the effects from a table of lanes. It leaves there the sums of
 * the scores for each effect, and sends the fixed part's gradient back with the results. All are at
 * a dispersion of 1, and with the rows' scaled weights. */
#ifndef GS_MODELS_GLMM_SAMPLE_ROWS_H
#define GS_MODELS_GLMM_SAMPLE_ROWS_H

#include "design/lanes.h"
#include "kernels/glmm/rows.h"
#include "models/glm/model.h"

/* A zeroed struct may be released. packing.h fills it. */
typedef struct {
    const gs_glm *model;
    gs_lanes *lanes;
    gs_store store;
    gs_rows_job job;
    gs_buffer x, indices, values, y, trials, weights, offset, kept_weights;
    gs_buffer first_runs; /* empty, or the table's row for each strand's first run */
    size_t partial_row;   /* the table's first partial sum (level_sums.h) */
    /* On the CPU, for each gather: each slot's partial sum, and each task's first one. */
    uint32_t *tallies, *tally_starts;
    bool *is_sorted; /* the slots of each of a gather's partial sums are consecutive */

    /* A *parameter vector* is in optimizer coordinates, with aux. `to_inputs` maps it to the
     * constant, a coefficient for each column of `x`, and an effect for each level of a large fixed
     * factor. */
    gs_sparse to_inputs;
    size_t levels;

    /* The product sums the scores by effect. It then fills `level_sums`: the scores by fixed level,
     * and with aux, its scores by class and then the scores by class. */
    gs_lane_product sum_by_level;
    gs_lane_sums level_sums;

    double *scratch;      /* for to_inputs' outputs, and a standardized vector */
    double *running_sums; /* on the CPU, each thread's */
} gs_sampled_rows;

/* Sets a lane's inputs to a parameter vector. */
void gs_set_parameters(const gs_sampled_rows *rows, size_t lane, const double *parameters);

/* `kind` is GS_SCORE_PASS, or another of kernels/glmm/rows.h. */
gs_status gs_pass_rows(const gs_sampled_rows *rows, uint32_t kind, gs_call *call);

/* Once the results are received, returns minus half a lane's deviance, and writes its gradient. */
double gs_read_totals(const gs_sampled_rows *rows, size_t lane, double *gradient);

/* The classes by which aux's scores are summed: 0 without aux in the deviance, and 1 for a shape.
 */
static inline size_t gs_aux_classes(const gs_glm_design *design) {
    return gs_has_aux_in_deviance(design->family) ? 1 : gs_glm_classes(design);
}

/* Whether the rows can use gs_factored_logit_row, which is about twice as fast. */
static inline bool gs_has_factored_rows(const gs_sampled_rows *rows) {
    const gs_family *family = rows->model->design.family;
    return family->distribution->one_trial_of && family->link == GS_LINK_LOGIT &&
           !rows->weights.handle;
}

/* Sets the strands and slots for the job's rows, and returns the number of work-groups or tasks
 * that share them. */
size_t gs_divide_rows(const gs_device *device, gs_rows_job *job);

static inline size_t gs_row_of_slot(const gs_rows_job *job, size_t slot) {
    return gs_min(slot % job->strands * job->strand_rows + slot / job->strands, job->rows - 1);
}

static inline uint32_t gs_slot_of_row(const gs_rows_job *job, uint32_t row) {
    return row % job->strand_rows * job->strands + row / job->strand_rows;
}

/* Of a task on the CPU. */
static inline size_t gs_first_slot(const gs_rows_job *job, uint32_t task) {
    return (size_t)job->slots / GS_TILE_ROWS * task / job->sums.terms * GS_TILE_ROWS;
}

/* The doubles that a thread needs for its running sums. */
static inline size_t gs_running_count(const gs_rows_job *job) {
    return GS_LANE_QUAD * (GS_COLUMN_TOTALS + (size_t)job->columns) * 8;
}

typedef struct {
    /* Runs one task on the CPU, for GS_LANE_QUAD lanes from `first_lane` on. */
    void (*run)(const gs_sampled_rows *rows, uint32_t kind, uint32_t task, uint32_t first_lane,
                double *running_sums);
} gs_sampled_loops;

#endif
