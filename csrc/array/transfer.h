/* Copies: between the host and a device, between devices, and between layouts and types. Every
 * array that is made here is packed in C order. */
#ifndef GS_ARRAY_TRANSFER_H
#define GS_ARRAY_TRANSFER_H

#include "array/array.h"

/* Both gather and convert on the way, with no second copy on the host. The second one's target is
 * any view of the source's shape. */
gs_status gs_array_from_host(gs_array *array, gs_device *device, gs_dtype dtype,
                             const gs_host_array *source, gs_call *call);
gs_status gs_array_upload(const gs_array *target, const gs_host_array *source, gs_call *call);

/* Writes the elements in C order. */
gs_status gs_array_download(const gs_array *array, void *target, gs_call *call);

gs_status gs_array_copy(gs_array *array, gs_device *device, gs_dtype dtype, const gs_array *source,
                        gs_call *call);

/* A reference to `source` if it is packed, and otherwise a copy. */
gs_status gs_array_pack(gs_array *array, const gs_array *source, gs_call *call);

/* A view if the strides allow one, and otherwise a copy. The size stays the same. */
gs_status gs_array_reshape(gs_array *array, const gs_array *source, const gs_shape *shape,
                           gs_call *call);

#endif
