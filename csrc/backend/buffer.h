/* Memory on a device, and transfers between it and the host. */
#ifndef GS_BACKEND_BUFFER_H
#define GS_BACKEND_BUFFER_H

#include "backend/device.h"

gs_status gs_buffer_allocate(gs_buffer *buffer, gs_device *device, size_t bytes, gs_call *call);

/* Safe while queued work still uses the buffer, because the device's queue runs in order. */
void gs_buffer_release(gs_buffer *buffer);

/* Writes a range of the buffer: `stream->visit` fills it, a piece at a time. On the CPU a piece is
 * the buffer's own memory, and on OpenCL it is pinned memory. Data can therefore be converted
 * during the transfer without a full copy on the host. */
gs_status gs_buffer_produce(gs_buffer *buffer, const gs_stream *stream, gs_call *call);

/* Reads a range of the buffer: `stream->visit` reads it, a piece at a time. */
gs_status gs_buffer_consume(const gs_buffer *buffer, const gs_stream *stream, gs_call *call);

/* Copy the buffer's bytes from `offset` on, from or to the host. The host memory may be reused as
 * soon as the call returns. */
gs_status gs_buffer_write(gs_buffer *buffer, size_t offset, const void *source, size_t bytes,
                          gs_call *call);
gs_status gs_buffer_read(const gs_buffer *buffer, size_t offset, void *target, size_t bytes,
                         gs_call *call);

/* The same, from the buffer's start. */
static inline gs_status gs_buffer_upload(gs_buffer *buffer, const void *source, size_t bytes,
                                         gs_call *call) {
    return gs_buffer_write(buffer, 0, source, bytes, call);
}

static inline gs_status gs_buffer_download(const gs_buffer *buffer, void *target, size_t bytes,
                                           gs_call *call) {
    return gs_buffer_read(buffer, 0, target, bytes, call);
}

/* Fills `target` from the bytes of `source` that start at `offset`. The two buffers may be on
 * different devices. */
gs_status gs_buffer_copy(gs_buffer *target, const gs_buffer *source, size_t offset, gs_call *call);

#endif
