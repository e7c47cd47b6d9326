/* Stores the rows, and runs a pass on either back end. */
#include "models/glmm/pass.h"

#include <stdio.h>

#include "backend/cpu/ranges.h"
#include "backend/cpu/simd.h"
#include "backend/opencl/kernel.h"

GS_SIMD_VARIANTS(gs_mixed_loops, gs_mixed_loops);

static gs_status group_classes(gs_store *scratch, gs_mixed_rows *rows, const gs_glm *model,
                               gs_call *call) {
    int32_t *codes;
    const gs_row_data *data = &model->row_data;
    gs_row_factor classes = {.levels = gs_glm_classes(rows->design)};
    GS_TRY(gs_store_array(scratch, rows->z->all_rows, sizeof *codes, (void *)&codes, call));
    gs_convert(gs_packed_run(data->values[GS_DATA_Y], GS_FLOAT64), rows->z->all_rows, GS_INT32,
               codes);
    GS_TRY(gs_sort_factor(rows->z, scratch, (gs_coded){codes, classes.levels}, data->row_flags,
                          &classes.codes, call));
    return gs_level_cells(&rows->classes, &rows->store, &classes, rows->z->rows, call);
}

static gs_status allocate_results(gs_mixed_rows *rows, bool has_gradients, gs_call *call) {
    const gs_grouping *z = rows->z;
    bool has_aux = has_gradients && rows->design->aux_count;
    const struct {
        gs_buffer *buffer;
        size_t count;
    } results[] = {{&rows->fixed, z->rows},
                   {&rows->values, z->rows},
                   {&rows->scores, z->rows},
                   {&rows->working, z->all_rows},
                   {&rows->gradients, has_gradients * z->rows},
                   {&rows->aux_scores, has_aux * z->rows},
                   {&rows->cross_weights, has_aux * z->rows},
                   {&rows->aux_gradients, has_aux * z->rows}};
    for (size_t k = 0; k < GS_COUNT(results); k++)
        GS_TRY(gs_store_reals(&rows->store, results[k].count, results[k].buffer, call));
    return gs_clear_reals(&rows->store, rows->working, z->rows, z->all_rows - z->rows, call);
}

gs_status gs_mixed_rows_init(gs_mixed_rows *rows, const gs_glm *model, const gs_grouping *z,
                             bool has_gradients, gs_call *call) {
    const gs_row_data *data = &model->row_data;
    *rows = (gs_mixed_rows){&model->design, z, gs_store_on(z->store.device), .precision = 1};
    rows->row_parameters = gs_arena_doubles(
        &rows->store.arena, GS_CLASS_PARAMETERS * (gs_glm_cutpoint_count(rows->design) + 1));
    GS_TRY(gs_arena_check(&rows->store.arena, call));
    const double *sources[] = {data->values[GS_DATA_Y], data->values[GS_DATA_TRIALS],
                               data->scaled_weights};
    gs_buffer *targets[] = {&rows->y, &rows->trials, &rows->weights};
    for (size_t k = 0; k < GS_COUNT(sources); k++)
        if (sources[k])
            GS_TRY(gs_sort_row_values(z, &rows->store, sources[k], 1, targets[k], call));
    GS_TRY(allocate_results(rows, has_gradients, call));
    if (!gs_glm_cutpoint_count(rows->design))
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(z->store.device, group_classes, rows, model, call);
}

void gs_mixed_rows_release(gs_mixed_rows *rows) {
    gs_cells_release(&rows->classes);
    gs_store_release(&rows->store);
}

typedef struct {
    const gs_mixed_rows *rows;
    const gs_mixed_pass *pass;
    gs_mixed_job job;
} task;

static void run_range(const void *context, size_t first, size_t end, double *sums) {
    const task *t = context;
    *sums = GS_SIMD_CHOOSE(gs_mixed_loops, GS_COMPUTE_DOUBLE)
                ->run(t->rows, t->pass, t->job, first, end);
}

static gs_status launch(gs_store *scratch, const task *t, gs_call *call) {
    const gs_mixed_rows *rows = t->rows;
    const gs_grouping *z = rows->z;
    char options[96];
    snprintf(options, sizeof options, "-DGS_FAMILY_ROW=%s", rows->design->family->row_function);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(scratch->device, "mixed_pass", options, &kernel, call));
    gs_buffer vector, entries = {0}, parameters;
    GS_TRY(gs_share_reals(scratch, t->pass->vector, z->effects, &vector, call));
    GS_TRY(gs_share_reals(scratch, rows->row_parameters,
                          GS_CLASS_PARAMETERS * (gs_glm_cutpoint_count(rows->design) + 1),
                          &parameters, call));
    if (t->pass->entries)
        GS_TRY(gs_share_reals(scratch, t->pass->entries, z->entries, &entries, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&t->job),
                                        GS_CL_ULONG(z->rows),
                                        GS_CL_UINT(z->group_count),
                                        GS_CL_UINT(z->value_count),
                                        GS_CL_BUFFER(&z->places),
                                        GS_CL_BUFFER(&z->codes),
                                        GS_CL_BUFFER(&z->values),
                                        GS_CL_BUFFER(&z->row_cells),
                                        GS_CL_BUFFER(&z->first_entries),
                                        GS_CL_BUFFER(&entries),
                                        GS_CL_BUFFER(&vector),
                                        GS_CL_BUFFER(&parameters),
                                        GS_CL_BUFFER(&rows->y),
                                        GS_CL_BUFFER(&rows->trials),
                                        GS_CL_BUFFER(&rows->weights),
                                        GS_CL_BUFFER(&rows->fixed),
                                        GS_CL_BUFFER(&rows->values),
                                        GS_CL_BUFFER(&rows->scores),
                                        GS_CL_BUFFER(&rows->working),
                                        GS_CL_BUFFER(&rows->gradients),
                                        GS_CL_BUFFER(&rows->aux_scores),
                                        GS_CL_BUFFER(&rows->cross_weights),
                                        GS_CL_BUFFER(&rows->aux_gradients)};
    GS_TRY(gs_cl_launch(kernel, gs_divide_up(z->rows, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call));
    if (t->pass->total)
        GS_TRY(gs_sum_all_rows(z, rows->values, t->pass->total, call));
    return gs_poll(call);
}

gs_status gs_run_mixed_pass(const gs_mixed_rows *rows, const gs_mixed_pass *pass, gs_call *call) {
    const gs_family *family = rows->design->family;
    task t = {rows,
              pass,
              {rows->precision, pass->shift, pass->kind, pass->uses_expected,
               gs_has_dispersion(family), gs_has_cutpoints(family),
               .has_averages = pass->has_averages}};
    double total;
    if (!rows->store.device->opencl)
        return gs_sum_ranges(rows->z->rows, 8, run_range, &t, 1, pass->total ? pass->total : &total,
                             call);
    GS_RETURN_WITH_SCRATCH(rows->store.device, launch, &t, call);
}
