/* An OpenCL device's state: one context and one in-order queue, both made on first use. */
#ifndef GS_BACKEND_OPENCL_CONTEXT_H
#define GS_BACKEND_OPENCL_CONTEXT_H

#include "backend/device.h"
#include "backend/opencl/api.h"
#include "base/system.h"

typedef struct gs_cl_device {
    gs_device common;
    const gs_cl_api *api;
    cl_platform_id platform;
    cl_device_id id;
    uint64_t largest_buffer;
    size_t largest_group, argument_bytes;
    bool shares_host_memory;
    uint64_t speed; /* compute units times clock rate, for ranking */

    /* Guards what follows, and kernel arguments: clSetKernelArg is not thread-safe. It is never
     * held while a program builds, while the host waits for a result, or across a gs_poll. */
    gs_mutex lock;
    cl_context context;
    _Atomic(cl_command_queue) queue;
    struct gs_cl_block *free_blocks;
    struct gs_cl_staging *free_staging;

    gs_mutex build_lock; /* guards `kernels` */
    struct gs_cl_kernel *kernels;
} gs_cl_device;

/* Call before any other use of the driver. Fails in a forked child. */
gs_status gs_cl_ready(gs_cl_device *device, gs_call *call);

/* From now on a forked child must leave the drivers alone: they hang there. */
void gs_cl_forbid_after_fork(void);
bool gs_cl_forked(void);

bool gs_cl_out_of_memory(cl_int code);

/* Turns a driver's code into a status. `doing` completes "failed while ...". */
gs_status gs_cl_check(const gs_cl_device *device, cl_int code, const char *doing, gs_call *call);

gs_status gs_cl_finish(gs_cl_device *device, gs_call *call);

#endif
