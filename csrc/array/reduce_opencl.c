/* Chooses the launch configuration of a reduction on OpenCL, and launches its one or two stages.
 * kernels/array/reduce.cl describes the stages, and kernels/array/jobs.h defines lines, chunks and
 * subgroups. */
#include "array/reduce.h"
#include "array/variant.h"
#include "base/size.h"

/* The work-groups per compute unit that are needed to use the full memory bandwidth until the
 * launch ends. */
enum { GROUPS_PER_UNIT = 32 };

static uint32_t subgroup_bits_for(size_t members) {
    return (uint32_t)gs_min(gs_log2_up(members), GS_GROUP_BITS);
}

static size_t groups_per_chunk(const gs_reduce_job *job) {
    return gs_divide_up(gs_line_count(&job->source), GS_GROUP_SIZE >> job->subgroup_bits);
}

/* Adjacent work-items read along a line if the folded axis is innermost in memory. Otherwise they
 * read across the lines. */
static void plan_subgroups(gs_reduce_job *job, const gs_device *device, size_t batch) {
    const gs_lines *lines = &job->source;
    size_t count = gs_line_count(lines), groups = GROUPS_PER_UNIT * device->compute_units;
    size_t launch_length = gs_min(lines->length, gs_divide_up(gs_cl_max_reads(device), count));
    job->subgroup_is_contiguous = lines->inner == 1;
    /* If there are many lines, smaller subgroups spend less of their time merging states. */
    size_t max_members = job->subgroup_is_contiguous
                             ? gs_max(32, groups * GS_GROUP_SIZE / count)
                             : GS_GROUP_SIZE / gs_min(gs_next_power_of_two(count), 64);
    job->subgroup_bits = subgroup_bits_for(gs_min(gs_max(launch_length / batch, 1), max_members));

    size_t step = batch << job->subgroup_bits, chunks = gs_divide_up(groups, groups_per_chunk(job));
    job->chunk_length = gs_round_up(gs_max(gs_divide_up(launch_length, chunks), 4 * step), step);
    job->chunks = gs_max(gs_divide_up(launch_length, job->chunk_length), 1);
    job->stores_states = job->chunk_length < lines->length;
    job->aligned = lines->inner == 1 && lines->stride == 1 && lines->offset % GS_QUAD == 0 &&
                   lines->outer_stride % GS_QUAD == 0;
}

static gs_status launch(const gs_cl_kernel *kernel, gs_reduce_job *job, const gs_reduce_pass *pass,
                        const gs_buffer *states, gs_call *call) {
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(job), gs_cl_array(&pass->fold_plan->source),
                                        gs_cl_array(pass->centres), GS_CL_BUFFER(states),
                                        gs_cl_array(pass->target)};
    size_t groups = groups_per_chunk(job) * (job->merges_chunks ? 1 : job->chunks);
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

static gs_status fold_in_two_stages(const gs_cl_kernel *kernel, gs_reduce_job *job,
                                    const gs_reduce_pass *pass, const gs_buffer *states,
                                    gs_call *call) {
    for (; job->first < job->source.length; job->first += job->chunks * job->chunk_length) {
        if (job->first > 0) {
            GS_TRY(gs_device_synchronize(gs_array_device(pass->target), call));
            GS_TRY(gs_poll(call));
        }
        GS_TRY(launch(kernel, job, pass, states, call));
    }
    job->stores_states = false;
    job->merges_chunks = job->subgroup_is_contiguous = true;
    job->subgroup_bits = subgroup_bits_for(job->chunks);
    return launch(kernel, job, pass, states, call);
}

gs_status gs_reduce_on_opencl(const gs_reduce_pass *pass, gs_call *call) {
    const gs_fold_plan *fold_plan = pass->fold_plan;
    gs_device *device = gs_array_device(pass->target);
    gs_reduce_job job = {
        .traits = gs_fold_traits(fold_plan, pass->target->dtype) |
                  GS_TRAIT(pass->statistic, GS_TRAIT_STATISTIC) |
                  GS_TRAIT(gs_is_count_or_bool(pass->statistic), GS_TRAIT_IS_COUNT_OR_BOOL),
        .source = fold_plan->lines,
        .ddof = pass->ddof};
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(device, "reduce", fold_plan->compute, job.traits, "", &kernel, call));
    plan_subgroups(&job, device, GS_BATCH(gs_dtypes[fold_plan->compute].size));

    gs_buffer states = {0};
    if (!job.stores_states)
        return launch(kernel, &job, pass, &states, call);
    GS_TRY(gs_buffer_allocate(&states, device,
                              gs_line_count(&job.source) * job.chunks * GS_STATE_BYTES, call));
    gs_status status = fold_in_two_stages(kernel, &job, pass, &states, call);
    gs_buffer_release(&states);
    return status;
}
