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

/* Joins neighbouring axes that step through memory as one, so that runs are as long as possible.
 * At least one axis is left. The other functions need that, and an array that is not empty. */
void gs_host_merge_axes(gs_host_array *array);

/* Where elements `first` onwards lie, if `count` of them are contiguous and of `dtype`; else NULL.
 */
void *gs_host_window(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype);

/* Both convert. `packed` is contiguous. Only an array in the host's byte order is written. */
void gs_host_read(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                  void *packed);
void gs_host_write(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                   const void *packed);

/* gs_host_read on all threads. */
gs_status gs_host_read_parallel(const gs_host_array *array, size_t first, size_t count,
                                gs_dtype dtype, void *packed, gs_call *call);

#endif
