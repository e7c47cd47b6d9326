/* Memory on a device, and transfers between it and the host. */
#ifndef GS_BACKEND_BUFFER_H
#define GS_BACKEND_BUFFER_H

#include "backend/device.h"

/* The most that one piece of a streamed transfer holds. */
#define GS_PIECE_BYTES ((size_t)16 << 20)

/* A zeroed gs_buffer holds nothing, and may be released. */
typedef struct {
    gs_device *device;
    size_t bytes;
    void *handle; /* a host pointer, or a cl_mem */

    /* Its uploads go beside the device's queue, so they overlap the work there, and are complete on
     * return. Whoever sets this sees to it that no queued work uses the buffer meanwhile. */
    bool loads_aside;
} gs_buffer;

gs_status gs_buffer_allocate(gs_buffer *buffer, gs_device *device, size_t bytes, gs_call *call);

/* Safe while queued work still uses the buffer: the device's queue is in order. */
void gs_buffer_release(gs_buffer *buffer);

/* A range of a buffer, handed to `visit` in consecutive pieces of host memory. Every piece but the
 * last is a multiple of `granule` bytes, which must not exceed GS_PIECE_BYTES. */
typedef struct {
    size_t offset, bytes, granule;
    gs_status (*visit)(void *context, void *piece, size_t offset, size_t bytes, gs_call *call);
    void *context;
} gs_stream;

static inline size_t gs_piece_step(const gs_stream *stream) {
    return GS_PIECE_BYTES / stream->granule * stream->granule;
}

/* `visit` fills each piece. The piece is the buffer itself on the CPU, and pinned memory otherwise,
 * so data that is converted on its way never needs a full copy on the host. */
gs_status gs_buffer_produce(gs_buffer *buffer, const gs_stream *stream, gs_call *call);

/* `visit` reads each piece. */
gs_status gs_buffer_consume(const gs_buffer *buffer, const gs_stream *stream, gs_call *call);

/* Plain copies of the buffer's first `bytes` bytes. The host memory is free on return. */
gs_status gs_buffer_upload(gs_buffer *buffer, const void *source, size_t bytes, gs_call *call);
gs_status gs_buffer_download(const gs_buffer *buffer, void *target, size_t bytes, gs_call *call);

/* Fills `target` from the bytes of `source` that start at `offset`, on any two devices. */
gs_status gs_buffer_copy(gs_buffer *target, const gs_buffer *source, size_t offset, gs_call *call);

#endif
