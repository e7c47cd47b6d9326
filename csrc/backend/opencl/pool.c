/* An OpenCL device's buffer pool: a hash table of released buffers, keyed by size. */
#include "backend/opencl/pool.h"

#include <stdlib.h>

#include "base/size.h"

typedef struct gs_cl_cached_buffer {
    struct gs_cl_cached_buffer *next;
    cl_mem memory;
    size_t bytes;
} gs_cl_cached_buffer;

/* Even a tiny buffer costs the driver kilobytes, and in Python list(array) creates a buffer for
 * each element. */
enum { MAX_BUCKET_LENGTH = 1024 };

/* Rounds a size up to its bin. There are eight bins per doubling, and at most 2 MiB is wasted. */
static size_t bin_size(const gs_cl_device *device, size_t bytes) {
    size_t step = gs_clamp(gs_next_power_of_two(bytes) / 16, 256, (size_t)2 << 20);
    return gs_min(gs_round_up(gs_max(bytes, 1), step), device->max_buffer_bytes);
}

static cl_mem take_cached(gs_cl_device *device, size_t bytes) {
    gs_lock(&device->lock);
    gs_cl_cached_buffer **link = &device->free_buffers[gs_cl_bucket(bytes)];
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    gs_cl_cached_buffer *cached = *link;
    if (cached) {
        *link = cached->next;
        device->free_counts[gs_cl_bucket(bytes)]--;
        device->common.bytes_cached -= bytes;
    }
    gs_unlock(&device->lock);
    cl_mem memory = cached ? cached->memory : NULL;
    free(cached);
    return memory;
}

/* Drivers allocate lazily. Writing one byte makes a lack of memory show here, not at a later
 * launch. */
static cl_int create(gs_cl_device *device, size_t bytes, cl_mem *memory) {
    const gs_cl_api *api = device->api;
    cl_int code;
    cl_mem created = api->clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    static const char zero = 0;
    code = api->clEnqueueWriteBuffer(device->queue, created, false, 0, 1, &zero, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        *memory = created;
    else
        api->clReleaseMemObject(created);
    return code;
}

gs_status gs_cl_allocate(gs_cl_device *device, size_t bytes, void **handle, gs_call *call) {
    gs_device *common = &device->common;
    GS_TRY(gs_cl_ready(device, call));
    if (bytes > device->max_buffer_bytes)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "cannot allocate %zu bytes on %s (%s): one buffer holds at most %llu there",
                       bytes, common->spec, common->name,
                       (unsigned long long)device->max_buffer_bytes);
    bytes = bin_size(device, bytes);
    cl_mem memory = take_cached(device, bytes);
    cl_int code = CL_SUCCESS;
    if (!memory) {
        if (common->bytes_in_use + common->bytes_cached + bytes > common->memory)
            gs_cl_trim(device);
        code = create(device, bytes, &memory);
    }
    if (gs_cl_is_out_of_resources(code)) {
        gs_cl_trim(device);
        GS_TRY(gs_cl_finish(device, call)); /* the driver frees a buffer once its work is done */
        code = create(device, bytes, &memory);
    }
    *handle = memory;
    return gs_cl_is_out_of_resources(code) ? GS_OK
                                           : gs_cl_check(device, code, "allocating memory", call);
}

static void discard(gs_cl_device *device, gs_cl_cached_buffer *cached) {
    device->common.bytes_cached -= cached->bytes;
    device->api->clReleaseMemObject(cached->memory);
    free(cached);
}

void gs_cl_release(gs_cl_device *device, void *handle, size_t bytes) {
    if (gs_cl_forked())
        return;
    bytes = bin_size(device, bytes);
    gs_cl_cached_buffer *cached =
        gs_pool_has_room(&device->common, bytes) ? malloc(sizeof *cached) : NULL;
    if (!cached) {
        device->api->clReleaseMemObject(handle);
        return;
    }
    gs_lock(&device->lock);
    size_t bucket = gs_cl_bucket(bytes);
    gs_cl_cached_buffer *first = device->free_buffers[bucket];
    /* A full bucket evicts its first buffer, so that one size cannot crowd out the others. */
    bool is_full = device->free_counts[bucket] == MAX_BUCKET_LENGTH;
    *cached = (gs_cl_cached_buffer){is_full ? first->next : first, handle, bytes};
    device->free_buffers[bucket] = cached;
    device->free_counts[bucket] += !is_full;
    device->common.bytes_cached += bytes;
    gs_unlock(&device->lock);
    if (is_full)
        discard(device, first);
}

static void empty_bucket(gs_cl_device *device, size_t bucket) {
    gs_lock(&device->lock);
    gs_cl_cached_buffer *cached = device->free_buffers[bucket];
    device->free_buffers[bucket] = NULL;
    device->free_counts[bucket] = 0;
    gs_unlock(&device->lock);
    while (cached) {
        gs_cl_cached_buffer *next = cached->next;
        discard(device, cached);
        cached = next;
    }
}

void gs_cl_trim(gs_cl_device *device) {
    for (size_t bucket = 0; bucket < GS_CL_BUCKETS && !gs_cl_forked(); bucket++)
        empty_bucket(device, bucket);
}
