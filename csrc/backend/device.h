/* Finding and controlling devices: the native CPU back end, and each OpenCL device. */
#ifndef GS_BACKEND_DEVICE_H
#define GS_BACKEND_DEVICE_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

/* In order of preference. */
typedef enum { GS_KIND_GPU, GS_KIND_ACCELERATOR, GS_KIND_CPU } gs_device_kind;

typedef struct {
    gs_device_kind kind;
    char spec[48];    /* "cpu", "gpu:0", or the address */
    char address[48]; /* "opencl:PLATFORM:DEVICE"; empty for the native back end */
    char name[128];
    char driver[256];
    char shortfall[256]; /* why it cannot run the kernels, such as "it has no compiler"; or empty */
    uint64_t memory;
    size_t compute_units;
    bool has_float64;
    atomic_size_t bytes_in_use, bytes_cached, peak_bytes_in_use;
    /* Identifies the thread that is streaming data to it, or NULL. */
    _Atomic(const void *) streamer;
    struct gs_cl_device *opencl; /* NULL for the native back end */
} gs_device;

/* Whether the pool may cache `bytes` more. It caches at most an eighth of the device's memory,
 * because other programs share the device. */
static inline bool gs_pool_has_room(const gs_device *device, size_t bytes) {
    return device->bytes_cached + bytes <= device->memory / 8;
}

/* Finds the native CPU device. Loads no OpenCL driver. */
gs_status gs_cpu_device(gs_device **device, gs_call *call);

typedef struct {
    gs_device **devices; /* GPUs first, the fastest in front; unusable devices last */
    size_t count;
    size_t platform_count;
    bool has_loader;
} gs_opencl_devices;

/* Lists the OpenCL devices, and loads the drivers on first use. An empty list is not an error. */
gs_status gs_find_opencl_devices(const gs_opencl_devices **found, gs_call *call);

/* Waits for the queued work of every OpenCL device that has any. Loads no driver. */
void gs_drain_opencl_devices(void);

/* Waits for all queued work. */
gs_status gs_device_synchronize(gs_device *device, gs_call *call);

/* The size limit of a single buffer. */
uint64_t gs_largest_buffer(const gs_device *device);

/* Returns cached memory to the driver or the system. */
void gs_device_trim(gs_device *device);

#endif
