/* A device's pool of buffers. Released buffers are kept for reuse, in bins of nearly equal size. */
#ifndef GS_BACKEND_OPENCL_POOL_H
#define GS_BACKEND_OPENCL_POOL_H

#include "backend/opencl/context.h"

/* When the driver is out of memory, trims the pool and tries once more. If that fails too, the
 * status is GS_OK and `*handle` is NULL, so that the caller words the error. */
gs_status gs_cl_allocate(gs_cl_device *device, size_t bytes, void **handle, gs_call *call);

void gs_cl_release(gs_cl_device *device, void *handle, size_t bytes);
void gs_cl_trim(gs_cl_device *device);

#endif
