/* Finding and controlling devices: the native CPU back end, and each OpenCL device. */
#ifndef GS_BACKEND_DEVICE_H
#define GS_BACKEND_DEVICE_H

#include "backend/types.h"

/* Finds the native CPU device. Loads no OpenCL driver. */
gs_status gs_cpu_device(gs_device **device, gs_call *call);

typedef struct {
    gs_device **devices; /* in order of preference: GPUs first, unusable devices last */
    size_t count;
    size_t platform_count;
    bool has_loader;
} gs_opencl_devices;

/* Lists the OpenCL devices, and loads the drivers on first use. An empty list is not an error. */
gs_status gs_find_opencl_devices(const gs_opencl_devices **result, gs_call *call);

/* Waits for the queued work of every OpenCL device that has any. Loads no driver. */
void gs_drain_opencl_devices(void);

/* Waits for all queued work. */
gs_status gs_device_synchronize(gs_device *device, gs_call *call);

/* The size limit of a single buffer. */
uint64_t gs_max_buffer_bytes(const gs_device *device);

/* Returns cached memory to the driver or the system. */
void gs_device_trim(gs_device *device);

#endif
