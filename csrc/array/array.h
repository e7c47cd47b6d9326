/* An N-dimensional array on a device: a strided view of reference-counted storage.
 *
 * A function that creates an array gives the caller one reference to release. If it fails, the
 * array's storage is NULL. A copy of the struct is a borrowed view until it is retained.
 */
#ifndef GS_ARRAY_ARRAY_H
#define GS_ARRAY_ARRAY_H

#include "array/host.h"
#include "backend/buffer.h"

typedef struct {
    gs_buffer buffer;
    atomic_size_t references;
    atomic_size_t version; /* incremented by each write, which invalidates cached host copies */
    /* During Python's `with host_view()`, the NumPy array that holds the values; otherwise NULL. */
    _Atomic(const void *) borrower;
} gs_storage;

typedef struct {
    gs_storage *storage;
    gs_dtype dtype;
    bool read_only; /* set for broadcast views, whose elements may share memory */
    gs_shape shape;
    ptrdiff_t offset, stride[GS_MAX_DIMENSIONS]; /* in elements */
} gs_array;

/* A memory layout: the axes from the largest stride to the smallest. */
typedef struct {
    int axis[GS_MAX_DIMENSIONS];
} gs_axis_order;

/* Creates an array with uninitialised elements. If `order` is NULL, the layout is C order. */
gs_status gs_array_create(gs_array *array, gs_device *device, gs_dtype dtype, const gs_shape *shape,
                          const gs_axis_order *order, gs_call *call);

/* Makes `array` a copy of the view `view`, with its own reference to the storage. */
void gs_array_retain(gs_array *array, const gs_array *view);
void gs_array_release(gs_array *array);

/* Returns `status`, and releases the array if the status is a failure. */
gs_status gs_array_release_on_failure(gs_array *array, gs_status status);

gs_status gs_array_check_writable(const gs_array *array, gs_call *call);

/* Increments the storage's version, and returns `status`. It does so whatever the status, because
 * even a write that failed may have changed some elements. */
gs_status gs_array_mark_written(const gs_array *array, gs_status status);

static inline gs_buffer *gs_array_buffer(const gs_array *array) {
    return &array->storage->buffer;
}

static inline gs_device *gs_array_device(const gs_array *array) {
    return array->storage->buffer.device;
}

static inline size_t gs_array_size(const gs_array *array) {
    return gs_shape_size(&array->shape);
}

static inline size_t gs_array_byte_offset(const gs_array *array) {
    return (size_t)array->offset * gs_dtypes[array->dtype].size;
}

/* The address of the storage's element number `offset`, for an array on the CPU. */
static inline char *gs_array_address(const gs_array *array, ptrdiff_t offset) {
    return (char *)array->storage->buffer.handle + offset * (ptrdiff_t)gs_dtypes[array->dtype].size;
}

#endif
