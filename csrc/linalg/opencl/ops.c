/* The OpenCL table of linear algebra operations, and the launch helpers that they share. */
#include "linalg/opencl/opencl.h"

void gs_cl_run(gs_workspace *w, gs_program program, size_t groups, gs_cl_argument job,
               const gs_matrix *matrices, size_t count) {
    gs_cl_argument arguments[1 + GS_STEP_OPERANDS] = {job};
    for (size_t i = 0; i < count; i++)
        arguments[1 + i] = gs_cl_storage(matrices[i].storage);
    const gs_cl_kernel *kernel = NULL;
    GS_DO(w, gs_cl_find_variant(w->device, program.name, program.dtype, program.traits,
                                program.options ? program.options : "", &kernel, w->call));
    GS_DO(w, gs_cl_launch(kernel, groups, arguments, 1 + count, w->call));
}

void gs_cl_step(gs_workspace *w, const char *name, size_t groups, const gs_matrix *matrices,
                size_t count) {
    gs_step_job job = {0};
    for (size_t i = 0; i < count; i++)
        job.operands[i] = gs_layout_of(matrices[i]);
    GS_DO(w, gs_poll(w->call));
    gs_cl_run(w, gs_program_for(w, name), groups, GS_CL_STRUCT(&job), matrices, count);
}

gs_panel_job gs_cl_plan_panel(const gs_workspace *w, gs_matrix panel, size_t max_single_group_rows,
                              size_t rows_per_group) {
    size_t max_groups = gs_clamp(2 * w->device->compute_units / panel.count, 1, GS_GROUP_SIZE);
    size_t rows = panel.rows <= max_single_group_rows
                      ? panel.rows
                      : gs_max(rows_per_group, gs_divide_up(panel.rows, max_groups));
    return (gs_panel_job){gs_layout_of(panel), .last_step = UINT32_MAX,
                          .groups = (uint32_t)gs_divide_up(panel.rows, rows),
                          .group_rows = (uint32_t)rows};
}

bool gs_cl_next_steps(gs_workspace *w, gs_panel_job *job) {
    GS_DO(w, gs_poll(w->call));
    job->first_step = job->last_step + 1;
    job->last_step = job->groups == 1 ? (uint32_t)job->panel.columns : job->first_step;
    return gs_workspace_ok(w) && job->first_step <= job->panel.columns;
}

/* Launches arrange.cl, in which adjacent work-items copy one patch of the target. A patch is part
 * of a contiguous row or column, or a rectangle if the copy transposes. */
static gs_status arrange(const gs_arrange_job *request, const gs_storage *target,
                         const gs_storage *source, const gs_storage *order, gs_call *call) {
    gs_arrange_job job = *request;
    bool row_major = job.target.columns > 1 && job.target.column_stride == 1;
    bool transposes =
        job.mirrors ||
        (source && (row_major ? job.source.column_stride : job.source.row_stride) != 1);
    unsigned log2_rows = gs_log2_up(job.target.rows), log2_columns = gs_log2_up(job.target.columns);
    job.row_bits = (uint32_t)gs_min(log2_rows, transposes ? 3 : row_major ? 0 : GS_GROUP_BITS);
    job.column_bits = (uint32_t)gs_min(log2_columns, GS_GROUP_BITS - job.row_bits);
    size_t items = job.count * gs_round_up(job.target.rows, (size_t)1 << job.row_bits) *
                   gs_round_up(job.target.columns, (size_t)1 << job.column_bits);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(target->buffer.device, "arrange", GS_FLOAT32, 0, "", &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job), gs_cl_storage(target),
                                        gs_cl_storage(source), gs_cl_storage(order)};
    return gs_cl_launch(kernel, gs_divide_up(items, GS_GROUP_SIZE), arguments, GS_COUNT(arguments),
                        call);
}

const gs_linalg_ops gs_opencl_linalg = {.arrange = arrange,
                                        .multiply = gs_cl_multiply_in_slices,
                                        .substitute = gs_cl_substitute,
                                        .multiply_triangle = gs_cl_multiply_triangle,
                                        .cholesky = gs_cl_cholesky,
                                        .invert_cholesky = gs_cl_invert_cholesky,
                                        .lu = gs_cl_lu,
                                        .invert_lu = gs_cl_invert_lu,
                                        .qr = gs_cl_qr,
                                        .eigh = gs_cl_eigh,
                                        .svd = gs_cl_svd,
                                        .lstsq = gs_cl_lstsq};
