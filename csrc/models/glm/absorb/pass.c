/* Runs the pass on either back end. */
#include "models/glm/absorb/pass.h"

#include <stdio.h>

#include "backend/cpu/ranges.h"
#include "backend/cpu/simd.h"

GS_SIMD_VARIANTS(gs_absorbed_loops, gs_absorbed_loops);

gs_absorbed_job gs_plain_absorbed_job(const gs_glm_design *design, const gs_sorted_rows *rows) {
    size_t cutpoints = gs_glm_cutpoint_count(design);
    size_t first_major = rows->slopes + GS_ROW_PARAMETERS(cutpoints);
    return (gs_absorbed_job){.width = (uint32_t)rows->x.width,
                             .slopes = (uint32_t)rows->slopes,
                             .cutpoints = (uint32_t)cutpoints,
                             .minors = (uint32_t)rows->crossing.minors,
                             .first_major = (uint32_t)first_major,
                             .first_minor = (uint32_t)(first_major + rows->crossing.major_levels)};
}

static void run_range(const void *context, size_t first, size_t end, double *sums) {
    GS_SIMD_CHOOSE(gs_absorbed_loops, GS_COMPUTE_DOUBLE)->run(context, first, end, sums);
}

static gs_status launch(gs_store *scratch, const gs_absorbed_pass *pass, gs_buffer values,
                        gs_call *call) {
    const gs_sorted_rows *rows = pass->rows;
    char options[96];
    snprintf(options, sizeof options, "-DGS_FAMILY_ROW=%s", pass->design->family->row_function);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_find_real_kernel(scratch, "absorbed_pass", options, &kernel, call));
    gs_buffer vector;
    GS_TRY(gs_share_reals(scratch, pass->vector, pass->job.first_major + rows->crossing.levels,
                          &vector, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&pass->job),
                                        GS_CL_ULONG(rows->x.rows),
                                        GS_CL_BUFFER(&rows->x.buffer),
                                        GS_CL_BUFFER(&rows->y),
                                        GS_CL_BUFFER(&rows->trials),
                                        GS_CL_BUFFER(&rows->weights),
                                        GS_CL_BUFFER(&rows->offset),
                                        GS_CL_BUFFER(&rows->crossing.row_levels.major),
                                        GS_CL_BUFFER(&rows->crossing.row_levels.minor),
                                        GS_CL_BUFFER(&vector),
                                        GS_CL_BUFFER(&values),
                                        GS_CL_BUFFER(&rows->scores),
                                        GS_CL_BUFFER(&pass->working),
                                        GS_CL_BUFFER(&rows->aux_terms)};
    return gs_cl_launch(kernel, gs_divide_up(rows->x.rows, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}

static gs_status run_on_opencl(gs_store *scratch, const gs_absorbed_pass *pass, double *totals,
                               gs_call *call) {
    const gs_sorted_rows *rows = pass->rows;
    gs_segment_job job = {scratch->dtype, .width = 1};
    GS_TRY(gs_store_reals(scratch, rows->x.rows, &job.source, call));
    GS_TRY(launch(scratch, pass, job.source, call));
    GS_TRY(gs_sum_segments_to_host(&rows->all_rows, &job, totals, call));
    job = (gs_segment_job){scratch->dtype, rows->x.width, rows->x.buffer, .factors = rows->scores};
    if (pass->wants_gradient && rows->slopes)
        GS_TRY(gs_sum_segments_to_host(&rows->all_rows, &job, totals + 1, call));
    return gs_poll(call);
}

gs_status gs_run_absorbed_pass(const gs_absorbed_pass *pass, double *totals, gs_call *call) {
    const gs_sorted_rows *rows = pass->rows;
    size_t count = 1 + rows->x.width;
    if (!rows->store.device->opencl)
        return gs_sum_ranges(rows->x.rows, count + GS_ROW_COST, run_range, pass, count, totals,
                             call);
    GS_RETURN_WITH_SCRATCH(rows->store.device, run_on_opencl, pass, totals, call);
}

gs_status gs_sum_aux_terms(const gs_sorted_rows *rows, double *sums, gs_call *call) {
    gs_segment_job job = {rows->store.dtype, GS_AUX_TERMS, rows->aux_terms,
                          .indices = rows->class_rows};
    return gs_sum_segments_to_host(rows->classes.count ? &rows->classes : &rows->all_rows, &job,
                                   sums, call);
}
