/* The CPU's pool of large buffers. Fresh pages cost the system more than most operations cost in
 * all, so a few released buffers are kept for reuse. The system may still take their pages back. */
#ifndef GS_BACKEND_CPU_POOL_H
#define GS_BACKEND_CPU_POOL_H

#include "backend/device.h"

/* NULL on failure. Keeping buffers never takes the device's memory above its peak in use. */
void *gs_cpu_allocate(gs_device *device, size_t bytes);

void gs_cpu_release(gs_device *device, void *memory, size_t bytes);
void gs_cpu_trim(gs_device *device);

#endif
