/* An N-dimensional array on a device: a strided view of shared storage.
 *
 * A function that makes an array gives the caller one reference to release, and leaves it holding
 * nothing if it fails. A copy of the structure is a borrowed view until it is retained. */
#ifndef GS_ARRAY_ARRAY_H
#define GS_ARRAY_ARRAY_H

#include "array/host.h"
#include "backend/buffer.h"

typedef struct {
    gs_buffer buffer;
    atomic_size_t references;
    atomic_size_t version; /* rises with each write, so that copies on the host can be dropped */
    _Atomic(const void *) borrower; /* who holds the truth on the host for now, or NULL */
} gs_storage;

typedef struct {
    gs_storage *storage;
    gs_dtype dtype;
    bool read_only; /* set where elements may repeat */
    gs_shape shape;
    ptrdiff_t offset, stride[GS_MAX_DIMENSIONS]; /* in elements */
} gs_array;

/* Axes, from the slowest in memory to the fastest. */
typedef struct {
    int axis[GS_MAX_DIMENSIONS];
} gs_order;

/* The elements are not set. With no `order` they lie in C order. */
gs_status gs_array_create(gs_array *array, gs_device *device, gs_dtype dtype, const gs_shape *shape,
                          const gs_order *order, gs_call *call);

/* Makes `array` another reference to what `view` sees. */
void gs_array_retain(gs_array *array, const gs_array *view);
void gs_array_release(gs_array *array);

/* Passes on `status`, and releases a half-made array if that is a failure. */
gs_status gs_array_settle(gs_array *array, gs_status status);

gs_status gs_array_check_writable(const gs_array *array, gs_call *call);

/* Passes on the status of a write, which may have changed some elements even if it failed. */
gs_status gs_array_written(const gs_array *array, gs_status status);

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

/* For an array on the CPU: where the storage has its element number `offset`. */
static inline char *gs_array_address(const gs_array *array, ptrdiff_t offset) {
    return (char *)array->storage->buffer.handle + offset * (ptrdiff_t)gs_dtypes[array->dtype].size;
}

#endif
