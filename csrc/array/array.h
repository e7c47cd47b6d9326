/* An N-dimensional array on a device, in C order. */
#ifndef GS_ARRAY_ARRAY_H
#define GS_ARRAY_ARRAY_H

#include "array/convert.h"
#include "backend/buffer.h"

enum { GS_MOST_DIMENSIONS = 64 }; /* as in NumPy */

typedef struct {
    int dimensions;
    size_t extent[GS_MOST_DIMENSIONS];
} gs_shape;

typedef struct {
    gs_buffer buffer;
    gs_dtype dtype;
    gs_shape shape;
} gs_array;

/* Host memory in any layout that NumPy can describe. */
typedef struct {
    const char *data;
    gs_dtype dtype;
    bool swapped;
    gs_shape shape;
    ptrdiff_t stride[GS_MOST_DIMENSIONS]; /* in bytes */
} gs_host_array;

size_t gs_shape_size(const gs_shape *shape);

/* Each of these makes a new array, which holds nothing if it fails. */
gs_status gs_array_create(gs_array *array, gs_device *device, gs_dtype dtype, const gs_shape *shape,
                          gs_call *call);
gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call);
gs_status gs_array_copy(gs_array *array, gs_device *device, const gs_array *source, gs_call *call);
gs_status gs_array_cast(gs_array *array, gs_dtype dtype, const gs_array *source, gs_call *call);

void gs_array_release(gs_array *array);

/* Passes on `status`, and releases a half-made array if that is a failure. */
gs_status gs_array_settle(gs_array *array, gs_status status);

#endif
