/* Double-buffered transfers between the host and an OpenCL device. */
#include "backend/opencl/transfer.h"

#include <stdlib.h>

#include "backend/opencl/context.h"
#include "base/size.h"

/* A staging area is two halves of pinned memory: the host works on one while the other is being
 * transferred. Each transfer has its own area and holds no lock, so the stream's `visit` function
 * may start another transfer. */
typedef struct gs_cl_staging {
    struct gs_cl_staging *next;
    cl_mem memory;
    char *host;
    cl_event in_flight[2]; /* may still be pending after an upload; the next user waits */
} gs_cl_staging;

static cl_int pin(const gs_cl_device *device, gs_cl_staging *staging) {
    const gs_cl_api *api = device->api;
    const size_t bytes = 2 * GS_PIECE_BYTES;
    cl_int code;
    staging->memory = api->clCreateBuffer(
        device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    staging->host =
        api->clEnqueueMapBuffer(device->queue, staging->memory, true, CL_MAP_READ | CL_MAP_WRITE, 0,
                                bytes, 0, NULL, NULL, &code);
    if (code != CL_SUCCESS)
        api->clReleaseMemObject(staging->memory);
    return code;
}

static gs_status create_staging(gs_cl_device *device, gs_cl_staging **staging, gs_call *call) {
    *staging = calloc(1, sizeof **staging);
    if (!*staging)
        return GS_FAIL(call, GS_ERROR_MEMORY, "cannot allocate host memory for a transfer");
    gs_status status = gs_cl_check(device, pin(device, *staging), "pinning host memory", call);
    if (status != GS_OK)
        free(*staging);
    return status;
}

static gs_status take_staging(gs_cl_device *device, gs_cl_staging **staging, gs_call *call) {
    GS_TRY(gs_cl_ready(device, call));
    gs_lock(&device->lock);
    *staging = device->free_staging;
    if (*staging)
        device->free_staging = (*staging)->next;
    gs_unlock(&device->lock);
    return *staging ? GS_OK : create_staging(device, staging, call);
}

static void return_staging(gs_cl_device *device, gs_cl_staging *staging) {
    gs_lock(&device->lock);
    staging->next = device->free_staging;
    device->free_staging = staging;
    gs_unlock(&device->lock);
}

typedef struct {
    gs_cl_device *device;
    gs_cl_staging *staging;
    cl_command_queue queue;
    cl_mem memory;
    const gs_stream *stream;
    size_t step, pieces;
} transfer;

typedef struct {
    char *host;
    cl_event *in_flight;
    size_t offset, bytes;
} piece;

static piece locate(const transfer *t, size_t index) {
    size_t done = index * t->step;
    return (piece){t->staging->host + index % 2 * GS_PIECE_BYTES, &t->staging->in_flight[index % 2],
                   t->stream->offset + done, gs_min(t->step, t->stream->bytes - done)};
}

static void release_event(const transfer *t, piece p) {
    if (*p.in_flight)
        t->device->api->clReleaseEvent(*p.in_flight);
    *p.in_flight = NULL;
}

/* Waits for any transfer of the piece to end, and then passes the piece to the stream's `visit`. */
static gs_status visit(const transfer *t, piece p, gs_call *call) {
    cl_int code = *p.in_flight ? t->device->api->clWaitForEvents(1, p.in_flight) : CL_SUCCESS;
    release_event(t, p);
    GS_TRY(gs_cl_check(t->device, code, "copying data", call));
    GS_TRY(t->stream->visit(t->stream->context, p.host, p.offset, p.bytes, call));
    return gs_poll(call);
}

static gs_status write_pieces(const transfer *t, gs_call *call) {
    const gs_cl_api *api = t->device->api;
    for (size_t i = 0; i < t->pieces; i++) {
        piece p = locate(t, i);
        GS_TRY(visit(t, p, call));
        cl_int code = api->clEnqueueWriteBuffer(t->queue, t->memory, false, p.offset, p.bytes,
                                                p.host, 0, NULL, p.in_flight);
        if (code == CL_SUCCESS && t->pieces > 1)
            code = api->clFlush(t->queue);
        GS_TRY(gs_cl_check(t->device, code, "copying to the device", call));
    }
    return GS_OK;
}

static gs_status start_read(const transfer *t, piece p, gs_call *call) {
    const gs_cl_api *api = t->device->api;
    /* The queue runs in order, so this read follows any earlier transfer that uses this half of the
     * staging area. */
    cl_event started = NULL;
    bool blocking = t->pieces == 1; /* cheaper than an event */
    cl_int code = api->clEnqueueReadBuffer(t->queue, t->memory, blocking, p.offset, p.bytes, p.host,
                                           0, NULL, blocking ? NULL : &started);
    if (code == CL_SUCCESS) {
        release_event(t, p);
        *p.in_flight = started;
    }
    if (code == CL_SUCCESS && !blocking)
        code = api->clFlush(t->queue);
    return gs_cl_check(t->device, code, "copying from the device", call);
}

static gs_status read_pieces(const transfer *t, gs_call *call) {
    GS_TRY(start_read(t, locate(t, 0), call));
    for (size_t i = 0; i < t->pieces; i++) {
        if (i + 1 < t->pieces)
            GS_TRY(start_read(t, locate(t, i + 1), call));
        GS_TRY(visit(t, locate(t, i), call));
    }
    return GS_OK;
}

static gs_status run(gs_status (*move)(const transfer *, gs_call *), cl_command_queue queue,
                     const gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    size_t step = gs_piece_bytes(stream);
    transfer t = {buffer->device->opencl,           NULL, queue, buffer->handle, stream, step,
                  gs_divide_up(stream->bytes, step)};
    GS_TRY(take_staging(t.device, &t.staging, call));
    gs_status status = move(&t, call);
    return_staging(t.device, t.staging);
    return status;
}

/* Uploads through the upload queue. It waits even after a failure, because the staging area's next
 * user may be on another queue. */
static gs_status write_and_wait(const transfer *t, gs_call *call) {
    gs_status status = write_pieces(t, call);
    cl_int code = t->device->api->clFinish(t->queue);
    return status == GS_OK ? gs_cl_check(t->device, code, "copying to the device", call) : status;
}

gs_status gs_cl_produce(const gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    gs_cl_device *device = buffer->device->opencl;
    if (!buffer->uses_upload_queue)
        return run(write_pieces, device->queue, buffer, stream, call);
    cl_int code = CL_SUCCESS;
    gs_lock(&device->lock);
    if (!device->upload_queue)
        device->upload_queue =
            device->api->clCreateCommandQueue(device->context, device->id, 0, &code);
    cl_command_queue queue = device->upload_queue;
    gs_unlock(&device->lock);
    GS_TRY(gs_cl_check(device, code, "creating a queue", call));
    return run(write_and_wait, queue, buffer, stream, call);
}

gs_status gs_cl_consume(const gs_buffer *buffer, const gs_stream *stream, gs_call *call) {
    return run(read_pieces, buffer->device->opencl->queue, buffer, stream, call);
}

gs_status gs_cl_copy(gs_buffer *target, const gs_buffer *source, size_t offset, gs_call *call) {
    gs_cl_device *device = source->device->opencl;
    GS_TRY(gs_cl_ready(device, call));
    cl_int code = device->api->clEnqueueCopyBuffer(device->queue, source->handle, target->handle,
                                                   offset, 0, target->bytes, 0, NULL, NULL);
    return gs_cl_check(device, code, "copying on the device", call);
}
