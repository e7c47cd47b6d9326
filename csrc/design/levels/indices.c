/* The CPU sorts by counting, and an OpenCL device by radix. */
#include "design/levels/indices.h"

#include "backend/cpu/ranges.h"
#include "backend/cpu/sort.h"
#include "backend/opencl/kernel.h"
#include "base/size.h"

typedef struct {
    gs_coded factor;
    const uint8_t *skips;
} code_source;

static gs_status copy_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const code_source *s = context;
    size_t first = offset / sizeof(int32_t);
    return gs_copy_codes((gs_coded){s->factor.codes + first, s->factor.levels},
                         bytes / sizeof(int32_t), s->skips ? s->skips + first : NULL, piece, call);
}

gs_status gs_upload_codes(gs_store *store, gs_coded factor, size_t rows, const uint8_t *skips,
                          gs_buffer *codes, gs_call *call) {
    GS_TRY(gs_store_indices(store, rows, codes, call));
    gs_stream stream = {0, rows * sizeof(int32_t), sizeof(int32_t), copy_piece,
                        &(code_source){factor, skips}};
    return gs_buffer_produce(codes, &stream, call);
}

gs_status gs_fetch_indices(gs_store *store, const gs_buffer *buffer, size_t count,
                           const uint32_t **indices, gs_call *call) {
    uint32_t *copy;
    *indices = buffer->handle;
    if (!store->device->opencl)
        return GS_OK;
    GS_TRY(gs_store_array(store, count, sizeof *copy, (void *)&copy, call));
    *indices = copy;
    return gs_buffer_download(buffer, copy, count * sizeof *copy, call);
}

typedef struct {
    gs_index_job job;
    uint32_t *target;
} index_task;

static void map_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const index_task t = *(const index_task *)context;
    for (size_t i = first; i < end; i++)
        gs_map_index(t.job.map, t.job.source.handle, t.job.indices.handle, t.target, (uint32_t)i);
}

gs_status gs_map_indices(gs_store *store, const gs_index_job *job, gs_buffer *target,
                         gs_call *call) {
    if (!target->handle)
        GS_TRY(gs_store_indices(store, job->count, target, call));
    if (!store->device->opencl)
        return gs_for_ranges(job->count, 1, map_range, &(index_task){*job, target->handle}, call);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(store->device, "map_indices", "", &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_STRUCT(&job->map), GS_CL_BUFFER(&job->source),
                                        GS_CL_BUFFER(&job->indices), GS_CL_BUFFER(target),
                                        GS_CL_UINT(job->count)};
    return gs_cl_launch(kernel, gs_divide_up(job->count, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}

typedef struct {
    gs_buffer keys, order;
} keyed_order;

typedef struct {
    const gs_cl_kernel *kernel;
    size_t count, levels, groups;
    gs_buffer places;
    uint32_t *host_places;
} radix_sort;

static gs_status launch_digit(const radix_sort *s, size_t shift, keyed_order from, keyed_order to,
                              gs_call *call) {
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&from.keys), GS_CL_BUFFER(&from.order),
                                        GS_CL_UINT(s->count),     GS_CL_UINT(s->levels),
                                        GS_CL_UINT(shift),        GS_CL_BUFFER(&s->places),
                                        GS_CL_BUFFER(&to.keys),   GS_CL_BUFFER(&to.order)};
    return gs_cl_launch(s->kernel, s->groups, arguments, GS_COUNT(arguments), call);
}

static gs_status sort_digit(radix_sort *s, size_t shift, keyed_order from, keyed_order to,
                            gs_call *call) {
    size_t count = s->groups * GS_DIGITS;
    GS_TRY(launch_digit(s, shift, from, (keyed_order){0}, call));
    GS_TRY(gs_buffer_download(&s->places, s->host_places, count * sizeof(uint32_t), call));
    for (uint32_t k = 0, before = 0; k < count; k++) {
        uint32_t own = s->host_places[k];
        s->host_places[k] = before;
        before += own;
    }
    GS_TRY(gs_buffer_upload(&s->places, s->host_places, count * sizeof(uint32_t), call));
    return launch_digit(s, shift, from, to, call);
}

/* The passes alternate between two pairs of buffers, and the last one writes to `order`. */
static gs_status sort_on_opencl(gs_store *scratch, radix_sort s, gs_buffer codes, uint32_t *starts,
                                gs_buffer order, gs_call *call) {
    keyed_order pairs[2] = {{.order = order}}, sorted = {.keys = codes};
    s.groups = gs_divide_up(s.count, (size_t)GS_GROUP_SIZE * GS_SORTED_RUN);
    s.host_places = gs_arena_alloc_raw(&scratch->arena, s.groups * GS_DIGITS, sizeof(uint32_t));
    GS_TRY(gs_cl_find_kernel(scratch->device, "sort_digit", "", &s.kernel, call));
    GS_TRY(gs_store_indices(scratch, s.groups * GS_DIGITS, &s.places, call));
    GS_TRY(gs_store_indices(scratch, s.count, &pairs[0].keys, call));
    GS_TRY(gs_store_indices(scratch, s.count, &pairs[1].keys, call));
    GS_TRY(gs_store_indices(scratch, s.count, &pairs[1].order, call));
    size_t passes = gs_divide_up(gs_log2_up(s.levels + 1), GS_DIGIT_BITS);
    for (size_t pass = 0; pass < passes; pass++) {
        keyed_order next = pairs[(passes - 1 - pass) % 2];
        GS_TRY(sort_digit(&s, pass * GS_DIGIT_BITS, sorted, next, call));
        sorted = next;
    }
    gs_buffer device_starts = {0};
    gs_index_job job = {
        {GS_COUNT_BELOW, .size = (uint32_t)s.count}, sorted.keys, .count = s.levels + 1};
    GS_TRY(gs_map_indices(scratch, &job, &device_starts, call));
    return gs_buffer_download(&device_starts, starts, job.count * sizeof *starts, call);
}

static gs_status sort_on_cpu(const int32_t *codes, size_t count, size_t levels, uint32_t *starts,
                             uint32_t *order, gs_call *call) {
    GS_TRY(gs_sort_by_level(codes, count, levels, starts, order, call));
    for (size_t i = 0, place = starts[levels]; place < count; i++)
        if (codes[i] < 0)
            order[place++] = (uint32_t)i;
    return GS_OK;
}

gs_status gs_sort_codes(gs_store *store, gs_buffer codes, size_t count, size_t levels,
                        uint32_t **starts, gs_buffer *order, gs_call *call) {
    GS_TRY(gs_store_array(store, levels + 1, sizeof **starts, (void *)starts, call));
    GS_TRY(gs_store_indices(store, count, order, call));
    if (!store->device->opencl)
        return sort_on_cpu(codes.handle, count, levels, *starts, order->handle, call);
    GS_RETURN_WITH_SCRATCH(store->device, sort_on_opencl,
                           (radix_sort){.count = count, .levels = levels}, codes, *starts, *order,
                           call);
}
