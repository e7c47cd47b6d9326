/* The CPU's pool of large buffers. Page faults on fresh memory take longer than most array
 * operations, so a few released buffers are cached for reuse. The system may still reclaim their
 * pages. */
#ifndef GS_BACKEND_CPU_POOL_H
#define GS_BACKEND_CPU_POOL_H

#include "backend/types.h"

/* Returns NULL on failure. A large allocation first frees cached buffers as needed, so that the
 * cache does not raise the total above the device's `peak_bytes_in_use`. */
void *gs_cpu_allocate(gs_device *device, size_t bytes);

void gs_cpu_release(gs_device *device, void *memory, size_t bytes);
void gs_cpu_trim(gs_device *device);

#endif
