/* The types that the back ends share with device.h and buffer.h, which dispatch to them. */
#ifndef GS_BACKEND_TYPES_H
#define GS_BACKEND_TYPES_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

/* Kinds of device, in order of preference. */
typedef enum { GS_KIND_GPU, GS_KIND_ACCELERATOR, GS_KIND_CPU } gs_device_kind;

/* A device, which lives as long as the process. */
typedef struct {
    gs_device_kind kind;
    char spec[48];    /* "cpu", "gpu:0", or a copy of `address` */
    char address[48]; /* "opencl:PLATFORM:DEVICE"; empty for the native back end */
    char name[128];
    char driver[256];
    char unusable_reason[256]; /* why it cannot run the kernels, such as "it has no compiler"; or
                                  empty */
    uint64_t memory;
    size_t compute_units;
    bool has_float64;
    atomic_size_t bytes_in_use, bytes_cached, peak_bytes_in_use;
    /* Identifies the thread that is streaming a model's rows to the device, or is NULL. */
    _Atomic(const void *) streaming_thread;
    struct gs_cl_device *opencl; /* NULL for the native back end */
} gs_device;

/* Whether the device's pool of released buffers may cache `bytes` more. It caches at most an eighth
 * of the device's memory, because other programs share the device. */
static inline bool gs_pool_has_room(const gs_device *device, size_t bytes) {
    return device->bytes_cached + bytes <= device->memory / 8;
}

/* A transfer (gs_stream) is split into pieces of at most this many bytes. */
#ifndef GS_PIECE_BYTES
#define GS_PIECE_BYTES ((size_t)16 << 20)
#endif

/* A zeroed gs_buffer is empty, and releasing it does nothing. */
typedef struct {
    gs_device *device;
    size_t bytes;
    void *handle; /* a host pointer, or a cl_mem */

    /* If set, uploads use a second queue, so that they overlap the work on the main queue, and are
     * complete on return. The caller must ensure that no queued work uses the buffer meanwhile. */
    bool uses_upload_queue;
} gs_buffer;

/* A range of a buffer, which is passed to `visit` as consecutive pieces of host memory. Every piece
 * but the last is a multiple of `granule` bytes. `granule` must not exceed GS_PIECE_BYTES. The
 * `offset` that `visit` receives counts from the start of the buffer. */
typedef struct {
    size_t offset, bytes, granule;
    gs_status (*visit)(void *context, void *piece, size_t offset, size_t bytes, gs_call *call);
    void *context;
} gs_stream;

static inline size_t gs_piece_bytes(const gs_stream *stream) {
    return GS_PIECE_BYTES / stream->granule * stream->granule;
}

#endif
