/* Gathers and converts host memory on its way into an array. */
#include "array/array.h"
#include "backend/cpu/threads.h"
#include "base/size.h"

enum { TASK_ELEMENTS = 32 << 10 };

typedef struct {
    gs_host_array source;
    gs_dtype dtype;
    char *piece;
    size_t first, count; /* the piece's elements */
} gather;

/* Joins neighbouring axes that step through memory as one, so that runs are as long as possible.
 * The result has at least one axis. */
static gs_host_array merge_axes(const gs_host_array *source) {
    gs_host_array merged = {source->data, source->dtype, source->swapped, {1, {1}}, {0}};
    for (int axis = 0; axis < source->shape.dimensions; axis++) {
        size_t extent = source->shape.extent[axis];
        int last = merged.shape.dimensions - 1;
        if (extent == 1)
            continue;
        if (merged.shape.extent[last] == 1 ||
            merged.stride[last] == source->stride[axis] * (ptrdiff_t)extent) {
            merged.shape.extent[last] *= extent;
        } else {
            last = merged.shape.dimensions++;
            merged.shape.extent[last] = extent;
        }
        merged.stride[last] = source->stride[axis];
    }
    return merged;
}

static const char *address_of(const gs_host_array *source, size_t element) {
    const char *address = source->data;
    for (int axis = source->shape.dimensions - 1; axis > 0; axis--) {
        address += (ptrdiff_t)(element % source->shape.extent[axis]) * source->stride[axis];
        element /= source->shape.extent[axis];
    }
    return address + (ptrdiff_t)element * source->stride[0];
}

static void gather_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const gather *job = context;
    const gs_host_array *source = &job->source;
    int last = source->shape.dimensions - 1;
    size_t line = source->shape.extent[last], end = gs_min((task + 1) * TASK_ELEMENTS, job->count);
    for (size_t at = task * TASK_ELEMENTS; at < end;) {
        size_t element = job->first + at, count = gs_min(line - element % line, end - at);
        gs_run run = {address_of(source, element), source->stride[last], source->dtype,
                      source->swapped};
        gs_convert(run, count, job->dtype, job->piece + at * gs_dtypes[job->dtype].size);
        at += count;
    }
}

static gs_status gather_piece(void *context, void *piece, size_t offset, size_t bytes,
                              gs_call *call) {
    gather *job = context;
    job->piece = piece;
    job->first = offset / gs_dtypes[job->dtype].size;
    job->count = bytes / gs_dtypes[job->dtype].size;
    return gs_parallel(gs_divide_up(job->count, TASK_ELEMENTS), gather_task, job, call);
}

gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call) {
    GS_TRY(gs_array_create(array, device, dtype, &source->shape, call));
    gather job = {.source = merge_axes(source), .dtype = dtype};
    gs_stream stream = {0, array->buffer.bytes, gs_dtypes[dtype].size, gather_piece, &job};
    return gs_array_settle(array, gs_buffer_produce(&array->buffer, &stream, call));
}
