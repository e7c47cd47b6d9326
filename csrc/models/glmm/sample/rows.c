/* Runs the pass on either back end, and converts its inputs and totals. */
#include "models/glmm/sample/rows.h"

#include <stdio.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"
#include "models/glm/passes/passes.h"

GS_SIMD_VARIANTS(gs_sampled_loops, gs_sampled_loops);

enum {
    MIN_TASK_ROWS = 256,
    MAX_TASK_ROWS = 8 << 10, /* which is fewer tiles than GS_MAX_FACTORS */
    CPU_TASKS = 16,
    MAX_HELD_COLUMNS = 12,
};

/* One work-group fills a GPU's compute unit. */
size_t gs_divide_rows(const gs_device *device, gs_rows_job *job) {
    size_t rows = job->rows, tasks = gs_max(CPU_TASKS, gs_divide_up(rows, MAX_TASK_ROWS));
    job->strand_rows = 1;
    job->strands = job->slots = (uint32_t)gs_round_up(rows, GS_TILE_ROWS);
    if (!device->opencl)
        return gs_min(gs_divide_up(rows, MIN_TASK_ROWS), tasks);
    size_t items = device->compute_units * GS_GROUP_SIZE;
    job->strand_rows =
        (uint32_t)gs_divide_up(rows, items * gs_divide_up(rows, items * GS_MAX_FACTORS));
    job->strands = (uint32_t)gs_round_up(gs_divide_up(rows, job->strand_rows), GS_GROUP_SIZE);
    job->slots = job->strands * job->strand_rows;
    return job->strands / GS_GROUP_SIZE;
}

void gs_set_parameters(const gs_sampled_rows *rows, size_t lane, const double *parameters) {
    const gs_glm_design *design = &rows->model->design;
    const gs_sparse *map = &rows->to_inputs;
    double *inputs = rows->scratch, *standardized = inputs + map->outputs;
    gs_sparse_apply(map, parameters, inputs);
    for (size_t k = 0; k < map->outputs; k++)
        *gs_input(rows->lanes, rows->job.coefficient_row + k, lane) = inputs[k];

    double row_parameters[GS_ROW_PARAMETERS(GS_GLM_MAX_CLASSES)];
    memcpy(standardized + gs_glm_coefficient_count(design),
           parameters + map->inputs - design->aux_count, design->aux_count * sizeof *parameters);
    gs_glm_row_parameters(design, standardized, 0, row_parameters);
    for (size_t k = 0; k < GS_ROW_PARAMETERS(gs_glm_cutpoint_count(design)); k++)
        *gs_input(rows->lanes, rows->job.parameter_row + k, lane) = row_parameters[k];
}

double gs_read_totals(const gs_sampled_rows *rows, size_t lane, double *gradient) {
    const gs_glm_design *design = &rows->model->design;
    const gs_lanes *lanes = rows->lanes;
    size_t dense = rows->job.columns + 1, classes = gs_aux_classes(design);
    for (size_t k = 0; k < dense; k++)
        rows->scratch[k] = gs_result(lanes, rows->job.sums, GS_CONSTANT_TOTAL + k, lane);
    for (size_t k = 0; k < rows->levels; k++)
        rows->scratch[dense + k] = gs_result(lanes, rows->level_sums, k, lane);
    gs_sparse_apply_transposed(&rows->to_inputs, rows->scratch, gradient);

    double *by_aux = gradient + rows->to_inputs.inputs - design->aux_count;
    for (size_t c = 0, at = rows->levels; classes && c < design->aux_count; c++, at++) {
        by_aux[c] = gs_result(lanes, rows->level_sums, at, lane);
        if (gs_glm_cutpoint_count(design))
            by_aux[c] -= gs_result(lanes, rows->level_sums, at + 1, lane) +
                         gs_result(lanes, rows->level_sums, at + 1 + classes, lane);
    }
    return gs_result(lanes, rows->job.sums, GS_VALUE_TOTAL, lane);
}

typedef struct {
    const gs_sampled_rows *rows;
    uint32_t kind;
} pass;

static void run_task(void *context, size_t task, size_t worker) {
    const pass *p = context;
    const gs_rows_job *job = &p->rows->job;
    GS_SIMD_CHOOSE(gs_sampled_loops, GS_COMPUTE_DOUBLE)
        ->run(p->rows, p->kind, (uint32_t)(task % job->sums.terms),
              (uint32_t)(task / job->sums.terms * GS_LANE_QUAD),
              p->rows->running_sums + worker * gs_running_count(job));
}

static gs_status launch(const gs_sampled_rows *rows, uint32_t kind, size_t tasks, gs_call *call) {
    /* Each number of held columns costs a build, which only a GPU repays. */
    size_t held = rows->store.device->kind == GS_KIND_CPU
                      ? MAX_HELD_COLUMNS
                      : gs_clamp(gs_round_up(rows->job.columns, 2), 2, MAX_HELD_COLUMNS);
    char options[160];
    snprintf(options, sizeof options, "-DGS_FAMILY_ROW=%s -DGS_FACTORED=%d -DGS_HELD_COLUMNS=%zu",
             rows->model->design.family->row_function, gs_has_factored_rows(rows), held);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(rows->store.device, "sample_rows", options, &kernel, call));
    gs_rows_job job = rows->job;
    job.kind = kind;
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job),
                                        GS_CL_BUFFER(&rows->lanes->table),
                                        GS_CL_BUFFER(&rows->x),
                                        GS_CL_BUFFER(&rows->indices),
                                        GS_CL_BUFFER(&rows->values),
                                        GS_CL_BUFFER(&rows->y),
                                        GS_CL_BUFFER(&rows->trials),
                                        GS_CL_BUFFER(&rows->weights),
                                        GS_CL_BUFFER(&rows->offset),
                                        GS_CL_BUFFER(&rows->kept_weights),
                                        GS_CL_BUFFER(&rows->first_runs)};
    return gs_cl_launch(kernel, tasks, arguments, GS_COUNT(arguments), call);
}

gs_status gs_pass_rows(const gs_sampled_rows *rows, uint32_t kind, gs_call *call) {
    size_t tasks = (size_t)rows->job.sums.terms * (rows->job.width / GS_LANE_QUAD);
    GS_TRY(rows->store.device->opencl
               ? launch(rows, kind, tasks, call)
               : gs_parallel_from_ends(tasks, run_task, &(pass){rows, kind}, call));
    return gs_apply_product(&rows->sum_by_level, call);
}
