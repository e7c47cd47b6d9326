/* Host memory in any layout that NumPy can describe, read and written in C order. */
#ifndef GS_ARRAY_HOST_H
#define GS_ARRAY_HOST_H

#include "array/convert.h"
#include "array/shape.h"

typedef struct {
    const char *data;
    gs_dtype dtype;
    bool swapped;
    gs_shape shape;
    ptrdiff_t stride[GS_MAX_DIMENSIONS]; /* in bytes */
} gs_host_array;

/* Merges adjacent axes that can be traversed with one stride, so that the innermost axis is as long
 * as possible. At least one axis remains. The functions below require a non-empty array with at
 * least one axis. */
void gs_host_merge_axes(gs_host_array *array);

/* Returns the address of element `first` if `count` elements from there are contiguous and have the
 * type `dtype`. Otherwise returns NULL. */
void *gs_host_contiguous_range(const gs_host_array *array, size_t first, size_t count,
                               gs_dtype dtype);

/* Copy `count` elements, from flat index `first`, to or from `packed`, which is contiguous and has
 * the type `dtype`. gs_host_write requires an array in the host's byte order. */
void gs_host_read(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                  void *packed);
void gs_host_write(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                   const void *packed);

/* Like gs_host_read, but uses all threads. */
gs_status gs_host_read_parallel(const gs_host_array *array, size_t first, size_t count,
                                gs_dtype dtype, void *packed, gs_call *call);

#endif
