#include "array/reduce.h"
#include "array/variant.h"
#include "base/size.h"

/* Work-groups for each compute unit that keep memory busy to the end. */
enum { GROUPS_PER_UNIT = 32 };

static uint32_t team_bits_for(size_t members) {
    return (uint32_t)gs_min(gs_log2_up(members), GS_GROUP_BITS);
}

static size_t bands_of(const gs_reduce_job *job) {
    return gs_divide_up(gs_line_count(&job->source), GS_GROUP_SIZE >> job->team_bits);
}

/* Neighbouring work-items go along a line if its elements are the closest in memory, and otherwise
 * across the lines. */
static void form_teams(gs_reduce_job *job, const gs_device *device, size_t batch) {
    const gs_lines *lines = &job->source;
    size_t count = gs_line_count(lines), groups = GROUPS_PER_UNIT * device->compute_units;
    size_t slice = gs_min(lines->length, gs_divide_up(gs_cl_max_reads(device), count));
    job->team_is_adjacent = lines->inner == 1;
    /* With lines to spare, fewer members with more to do spend less time joining. */
    size_t most = job->team_is_adjacent ? gs_max(32, groups * GS_GROUP_SIZE / count)
                                        : GS_GROUP_SIZE / gs_min(gs_next_power_of_two(count), 64);
    job->team_bits = team_bits_for(gs_min(gs_max(slice / batch, 1), most));

    size_t step = batch << job->team_bits, parts = gs_divide_up(groups, bands_of(job));
    job->part_length = gs_round_up(gs_max(gs_divide_up(slice, parts), 4 * step), step);
    job->parts = gs_max(gs_divide_up(slice, job->part_length), 1);
    job->keeps_states = job->part_length < lines->length;
    job->aligned = lines->inner == 1 && lines->stride == 1 && lines->offset % GS_QUAD == 0 &&
                   lines->outer_stride % GS_QUAD == 0;
}

static gs_status launch(const gs_cl_kernel *kernel, gs_reduce_job *job, const gs_reduce_pass *pass,
                        const gs_buffer *states, gs_call *call) {
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(job), gs_cl_array(&pass->folding->source),
                                        gs_cl_array(pass->centres), GS_CL_BUFFER(states),
                                        gs_cl_array(pass->target)};
    size_t groups = bands_of(job) * (job->joins_parts ? 1 : job->parts);
    return gs_cl_launch(kernel, groups, arguments, GS_COUNT(arguments), call);
}

static gs_status fold_in_two_stages(const gs_cl_kernel *kernel, gs_reduce_job *job,
                                    const gs_reduce_pass *pass, const gs_buffer *states,
                                    gs_call *call) {
    for (; job->first < job->source.length; job->first += job->parts * job->part_length) {
        if (job->first > 0) {
            GS_TRY(gs_device_synchronize(gs_array_device(pass->target), call));
            GS_TRY(gs_poll(call));
        }
        GS_TRY(launch(kernel, job, pass, states, call));
    }
    job->keeps_states = false;
    job->joins_parts = job->team_is_adjacent = true;
    job->team_bits = team_bits_for(job->parts);
    return launch(kernel, job, pass, states, call);
}

gs_status gs_reduce_on_opencl(const gs_reduce_pass *pass, gs_call *call) {
    const gs_folding *folding = pass->folding;
    gs_device *device = gs_array_device(pass->target);
    gs_reduce_job job = {.traits = gs_folding_traits(folding, pass->target->dtype) |
                                   GS_TRAIT(pass->statistic, GS_TRAIT_STATISTIC) |
                                   GS_TRAIT(gs_gives_count(pass->statistic), GS_TRAIT_GIVES_COUNT),
                         .source = folding->lines,
                         .ddof = pass->ddof};
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(device, "reduce", folding->compute, job.traits, "", &kernel, call));
    form_teams(&job, device, GS_BATCH(gs_dtypes[folding->compute].size));

    gs_buffer states = {0};
    if (!job.keeps_states)
        return launch(kernel, &job, pass, &states, call);
    GS_TRY(gs_buffer_allocate(&states, device,
                              gs_line_count(&job.source) * job.parts * GS_STATE_BYTES, call));
    gs_status status = fold_in_two_stages(kernel, &job, pass, &states, call);
    gs_buffer_release(&states);
    return status;
}
