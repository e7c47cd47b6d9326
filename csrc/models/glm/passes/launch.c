/* Builds the GLM's OpenCL kernels, and collects their partial totals. */
#include "models/glm/passes/launch.h"

#include <stdio.h>
#include <string.h>

#include "backend/opencl/totals.h"

gs_status gs_glm_find_kernel(const gs_glm_design *design, const char *name, const char *options,
                             const gs_cl_kernel **kernel, gs_call *call) {
    char all_options[320];
    snprintf(all_options, sizeof all_options, "-DGS_SINGLE=%d -DGS_HALF=%d -DGS_TERMS=%d %s",
             gs_glm_is_single(design), design->storage == GS_FLOAT16, design->levels != NULL,
             options);
    return gs_cl_find_kernel(design->device, name, all_options, kernel, call);
}

gs_status gs_glm_find_family_kernel(const gs_glm_design *design, const char *name,
                                    const char *options, const gs_cl_kernel **kernel,
                                    gs_call *call) {
    const char *row = design->family->row_function;
    char all_options[256];
    snprintf(all_options, sizeof all_options,
             "%s%s -DGS_AUX_COUNT=%zu -DGS_CUTPOINTS=%zu -DGS_SUBSETS=%d %s",
             row ? "-DGS_FAMILY_ROW=" : "", row ? row : "", design->aux_count,
             gs_glm_cutpoint_count(design), design->subsets != NULL, options);
    return gs_glm_find_kernel(design, name, all_options, kernel, call);
}

gs_status gs_glm_launch(const gs_glm_design *design, const gs_cl_kernel *kernel, size_t groups,
                        const gs_cl_argument *arguments, size_t count, const gs_buffer *scores,
                        size_t first_block, gs_call *call) {
    static const gs_buffer no_buffer;
    enum { MAX_ARGUMENTS = 32 };
    if (!design->levels)
        return gs_cl_launch(kernel, groups, arguments, count, call);
    const gs_cl_argument level_data[] = {
        GS_TERM_ARGUMENTS(design->stored_terms), GS_CL_BUFFER(&design->levels->effects),
        GS_CL_BUFFER(scores ? scores : &no_buffer), GS_CL_UINT(design->levels->blocks),
        GS_CL_UINT(first_block)};
    gs_cl_argument all[MAX_ARGUMENTS];
    memcpy(all, arguments, count * sizeof *all);
    memcpy(all + count, level_data, sizeof level_data);
    return gs_cl_launch(kernel, groups, all, count + GS_COUNT(level_data), call);
}

gs_status gs_glm_upload(const gs_glm_design *design, const void *data, size_t bytes,
                        gs_buffer *buffer, gs_call *call) {
    GS_TRY(gs_buffer_allocate(buffer, design->device, bytes, call));
    return gs_buffer_upload(buffer, data, bytes, call);
}

gs_status gs_glm_allocate_partials(const gs_glm_design *design, size_t segments, size_t count,
                                   gs_buffer *partials, gs_call *call) {
    return gs_buffer_allocate(partials, design->device, segments * count * GS_TOTAL_BYTES, call);
}

gs_status gs_glm_collect(gs_status launched, gs_buffer *partials, size_t count, double *sums,
                         gs_call *call) {
    size_t segments = partials->bytes / GS_TOTAL_BYTES / count;
    gs_status status =
        launched == GS_OK ? gs_cl_sum_partials(partials, segments, count, sums, call) : launched;
    gs_buffer_release(partials);
    return status;
}
