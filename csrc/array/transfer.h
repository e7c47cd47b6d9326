/* Copies between the host and a device, between devices, and between layouts and dtypes. Every
 * array that these functions allocate is packed: contiguous in C order. */
#ifndef GS_ARRAY_TRANSFER_H
#define GS_ARRAY_TRANSFER_H

#include "array/array.h"

/* Copy a host array to a new array, or to an existing one. Its elements are gathered and converted
 * during the transfer, with no second copy on the host. The target of gs_array_upload may be any
 * view that has the source's shape. */
gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call);
gs_status gs_array_upload(const gs_array *target, const gs_host_array *source, gs_call *call);

/* Writes the elements in C order. */
gs_status gs_array_download(const gs_array *array, void *target, gs_call *call);

gs_status gs_array_copy(gs_array *array, gs_device *device, gs_dtype dtype, const gs_array *source,
                        gs_call *call);

/* Retains `source` if it is already packed, and otherwise makes a packed copy. */
gs_status gs_array_pack(gs_array *array, const gs_array *source, gs_call *call);

/* Returns a view if the strides allow one, and otherwise a copy. `shape` must have the source's
 * size. */
gs_status gs_array_reshape(gs_array *array, const gs_array *source, const gs_shape *shape,
                           gs_call *call);

/* Writes `count` values to a buffer of `dtype`, from its element `first` on. */
gs_status gs_upload_doubles(gs_buffer *buffer, gs_dtype dtype, size_t first, size_t count,
                            const double *values, gs_call *call);

#endif
