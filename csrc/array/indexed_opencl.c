/* Launches the OpenCL kernels for gathers, scatters and mask searches. */
#include "array/indexed.h"
#include "array/variant.h"
#include "base/size.h"

/* Up to this many positions, repeats are found by comparing all pairs, which needs no table. */
enum { MAX_COMPARED = 1024 };

gs_status gs_move_on_opencl(void *context, const gs_nditer *iter, gs_call *call) {
    const gs_move *move = context;
    gs_index_job job = move->job;
    job.iter = *iter;
    job.lines = gs_nditer_line_count(iter);
    job.quads = gs_divide_up(iter->extent[0], GS_QUAD);
    const gs_array *source = move->arrays[job.scatters ? GS_DENSE : GS_INDEXED];
    const gs_array *target = move->arrays[job.scatters ? GS_INDEXED : GS_DENSE];
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(gs_array_device(target), "move_indexed", "", &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job), gs_cl_array(source),
                                        gs_cl_array(target),
                                        gs_cl_array(move->arrays[GS_POSITIONS])};
    size_t groups = gs_divide_up(job.lines * job.quads, GS_GROUP_SIZE);
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

gs_status gs_keep_last_on_opencl(gs_array *deduplicated, const gs_array *positions,
                                 size_t position_count, gs_call *call) {
    gs_device *device = gs_array_device(positions);
    size_t count = gs_array_size(positions);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(device, "keep_last", "", &kernel, call));
    gs_buffer latest = {0};
    if (count > MAX_COMPARED)
        GS_TRY(gs_buffer_allocate(&latest, device,
                                  gs_size_product(position_count, sizeof(uint32_t)), call));
    gs_status status =
        gs_array_create(deduplicated, device, GS_INT64, &positions->shape, NULL, call);
    for (int phase = latest.handle ? 0 : 2; phase < 3 && status == GS_OK; phase++) {
        const gs_cl_argument arguments[] = {
            GS_CL_UINT(phase),        gs_cl_array(positions), GS_CL_ULONG(positions->offset),
            GS_CL_UINT(count),        GS_CL_BUFFER(&latest),  GS_CL_ULONG(position_count),
            gs_cl_array(deduplicated)};
        status = gs_cl_launch(kernel, gs_divide_up(count, GS_GROUP_SIZE), arguments,
                              GS_COUNT(arguments), call);
    }
    gs_buffer_release(&latest);
    return gs_array_release_on_failure(deduplicated, status);
}

gs_status gs_find_true_on_opencl(const gs_array *mask, const gs_array *counts,
                                 const gs_array *positions, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(gs_array_device(mask), "find_true", "", &kernel, call));
    const gs_cl_argument arguments[] = {gs_cl_array(mask), GS_CL_ULONG(mask->offset),
                                        GS_CL_ULONG(gs_array_size(mask)), gs_cl_array(counts),
                                        gs_cl_array(positions)};
    return gs_cl_launch(kernel, gs_divide_up(gs_array_size(counts), GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}
