/* A device's pool of buffers. Released buffers are kept for reuse, in bins of nearly equal size. */
#ifndef GS_BACKEND_OPENCL_POOL_H
#define GS_BACKEND_OPENCL_POOL_H

#include "backend/opencl/context.h"

/* If the driver is out of memory, this empties the pool and tries once more. If that also fails, it
 * returns GS_OK with `*handle` NULL, and the caller reports the error. */
gs_status gs_cl_allocate(gs_cl_device *device, size_t bytes, void **handle, gs_call *call);

void gs_cl_release(gs_cl_device *device, void *handle, size_t bytes);
void gs_cl_trim(gs_cl_device *device);

#endif
