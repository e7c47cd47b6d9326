/* Allocates buffers and copies their contents, on either back end. */
#include "backend/buffer.h"

#include <string.h>

#include "backend/cpu/pool.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/pool.h"
#include "backend/opencl/transfer.h"
#include "base/size.h"

static void count_allocation(gs_device *device, size_t bytes) {
    size_t in_use = atomic_fetch_add(&device->bytes_in_use, bytes) + bytes;
    size_t peak = device->peak_bytes_in_use;
    while (peak < in_use &&
           !atomic_compare_exchange_weak(&device->peak_bytes_in_use, &peak, in_use))
        continue;
}

gs_status gs_buffer_allocate(gs_buffer *buffer, gs_device *device, size_t bytes, gs_call *call) {
    *buffer = (gs_buffer){0};
    void *handle = NULL;
    if (bytes <= device->memory && device->bytes_in_use <= device->memory - bytes) {
        if (device->opencl)
            GS_TRY(gs_cl_allocate(device->opencl, bytes, &handle, call));
        else
            handle = gs_cpu_allocate(device, bytes);
    }
    if (!handle)
        return GS_FAIL(call, GS_ERROR_MEMORY,
                       "cannot allocate %zu bytes on %s (%s): it has %llu bytes, of which gpustat "
                       "is using %zu",
                       bytes, device->spec, device->name, (unsigned long long)device->memory,
                       (size_t)device->bytes_in_use);
    count_allocation(device, bytes);
    *buffer = (gs_buffer){.device = device, .bytes = bytes, .handle = handle};
    return GS_OK;
}

void gs_buffer_release(gs_buffer *buffer) {
    if (!buffer->handle)
        return;
    if (buffer->device->opencl)
        gs_cl_release(buffer->device->opencl, buffer->handle, buffer->bytes);
    else
        gs_cpu_release(buffer->device, buffer->handle, buffer->bytes);
    buffer->device->bytes_in_use -= buffer->bytes;
    *buffer = (gs_buffer){0};
}

static gs_status visit_in_place(const gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    size_t end = stream->offset + stream->bytes;
    size_t step = gs_piece_bytes(stream);
    for (size_t offset = stream->offset; offset < end; offset += step) {
        GS_TRY(stream->visit(stream->context, (char *)buffer->handle + offset, offset,
                             gs_min(step, end - offset), call));
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_buffer_produce(gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    if (stream->bytes == 0)
        return GS_OK;
    return (buffer->device->opencl ? gs_cl_produce : visit_in_place)(buffer, stream, call);
}

gs_status gs_buffer_consume(const gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    if (stream->bytes == 0)
        return GS_OK;
    return (buffer->device->opencl ? gs_cl_consume : visit_in_place)(buffer, stream, call);
}

/* Host copies use all threads, because one thread cannot keep up with the PCIe bus. */
enum { COPY_TASK_BYTES = 256 << 10 };

typedef struct {
    char *target;
    const char *source;
    size_t bytes;
} host_copy;

static void copy_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const host_copy *copy = context;
    size_t offset = task * COPY_TASK_BYTES;
    memcpy(copy->target + offset, copy->source + offset,
           gs_min(COPY_TASK_BYTES, copy->bytes - offset));
}

static gs_status copy_on_host(host_copy copy, gs_call *call) {
    return gs_parallel(gs_divide_up(copy.bytes, COPY_TASK_BYTES), copy_task, &copy, call);
}

/* Host memory, and the offset in a buffer that its first byte corresponds to. */
typedef struct {
    char *host;
    size_t offset;
} host_range;

static gs_status fill_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_range *source = context;
    return copy_on_host((host_copy){piece, source->host + (offset - source->offset), bytes}, call);
}

static gs_status save_piece(void *context, void *piece, size_t offset, size_t bytes,
                            gs_call *call) {
    const host_range *target = context;
    return copy_on_host((host_copy){target->host + (offset - target->offset), piece, bytes}, call);
}

gs_status gs_buffer_write(gs_buffer *buffer, size_t offset, const void *source, size_t bytes,
                          gs_call *call) {
    host_range range = {(char *)source, offset};
    return gs_buffer_produce(buffer, &(gs_stream){offset, bytes, 1, fill_piece, &range}, call);
}

gs_status gs_buffer_read(const gs_buffer *buffer, size_t offset, void *target, size_t bytes,
                         gs_call *call) {
    host_range range = {target, offset};
    return gs_buffer_consume(buffer, &(gs_stream){offset, bytes, 1, save_piece, &range}, call);
}

typedef struct {
    gs_buffer *target;
    size_t start; /* the offset in the source of the first byte to copy */
} copy_target;

static gs_status forward_piece(void *context, void *piece, size_t offset, size_t bytes,
                               gs_call *call) {
    const copy_target *to = context;
    return gs_buffer_write(to->target, offset - to->start, piece, bytes, call);
}

gs_status gs_buffer_copy(gs_buffer *target, const gs_buffer *source, size_t offset, gs_call *call) {
    if (target->bytes && source->device->opencl && source->device == target->device)
        return gs_cl_copy(target, source, offset, call);
    gs_stream stream = {offset, target->bytes, 1, forward_piece, &(copy_target){target, offset}};
    return gs_buffer_consume(source, &stream, call);
}
