/* Devices: the native CPU back end, and each OpenCL device. They live as long as the process. */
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
    char shortfall[256]; /* why it cannot run the kernels, as in "it has no compiler"; or empty */
    uint64_t memory;
    size_t compute_units;
    bool has_float64;
    atomic_size_t bytes_in_use, bytes_cached, peak_bytes_in_use;
    _Atomic(const void *) streamer; /* NULL, or the mark of the thread whose pass is streaming */
    struct gs_cl_device *opencl;    /* NULL for the native back end */
} gs_device;

/* Other programs share the device, so its pool keeps at most an eighth of it. */
static inline bool gs_pool_has_room(const gs_device *device, size_t bytes) {
    return device->bytes_cached + bytes <= device->memory / 8;
}

/* Loads no driver. */
gs_status gs_cpu_device(gs_device **device, gs_call *call);

typedef struct {
    gs_device **devices; /* GPUs first, the most capable in front; last, those with a shortfall */
    size_t count;
    size_t platform_count;
    bool has_loader;
} gs_opencl_devices;

/* Loads the drivers on first use. Having none is not an error. */
gs_status gs_find_opencl_devices(const gs_opencl_devices **found, gs_call *call);

/* Waits for the queued work of every OpenCL device that has any. Loads no driver. */
void gs_drain_opencl_devices(void);

/* Waits for all queued work. */
gs_status gs_device_synchronize(gs_device *device, gs_call *call);

/* The bytes that one buffer may hold. */
uint64_t gs_largest_buffer(const gs_device *device);

/* Returns cached memory to the driver or the system. */
void gs_device_trim(gs_device *device);

#endif
