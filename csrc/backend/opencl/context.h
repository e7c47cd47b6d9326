/* An OpenCL device's state: one context and one in-order queue, both made on first use. */
#ifndef GS_BACKEND_OPENCL_CONTEXT_H
#define GS_BACKEND_OPENCL_CONTEXT_H

#include "backend/device.h"
#include "backend/opencl/api.h"
#include "base/system.h"

/* Pooled buffers and built kernels are kept in this many lists each, by a hash. */
enum { GS_CL_BUCKETS = 256 };

typedef struct gs_cl_device {
    gs_device common;
    const gs_cl_api *api;
    cl_platform_id platform;
    cl_device_id id;
    uint64_t largest_buffer;
    size_t argument_bytes;
    bool shares_host_memory, rounds_division;
    bool flushes_on_purpose; /* for tests: kernels take float32 subnormals for 0 */
    bool is_nvidia;          /* NVIDIA's own driver, which takes inline PTX */
    uint32_t capability;     /* NVIDIA's compute capability times ten, or 0 */
    bool can_wait;     /* a work-group that has started keeps running while another waits for it */
    uint32_t patience; /* how often such a wait may poll */
    uint64_t speed;    /* compute units times clock rate, for ranking */

    /* Guards what follows, and kernel arguments: clSetKernelArg is not thread-safe. It is never
     * held while a program builds, while the host waits for a result, or across a gs_poll. */
    gs_mutex lock;
    cl_context context;
    _Atomic(cl_command_queue) queue;
    _Atomic(cl_command_queue) side_queue; /* for uploads that overlap the work, once one does */
    struct gs_cl_block *free_blocks[GS_CL_BUCKETS];
    size_t free_counts[GS_CL_BUCKETS];
    struct gs_cl_staging *free_staging;
    size_t launches;
    cl_event milestone; /* a recent launch, which keeps the queue from growing without bound */

    /* Calls of the driver that have failed, and how many had when the queues last ran dry. */
    atomic_size_t failures, settled_failures;

    /* What the first-use checks of tensor cores and of CLBlast have found, by floating type. */
    atomic_int product_verdicts[2][3];

    gs_mutex build_lock; /* guards additions to `kernels`; reading needs no lock */
    _Atomic(struct gs_cl_kernel *) kernels[GS_CL_BUCKETS];
} gs_cl_device;

/* Call before any other use of the driver. After a failure it waits for the queues. Fails in a
 * forked child. */
gs_status gs_cl_ready(gs_cl_device *device, gs_call *call);

/* From now on a forked child must leave the drivers alone: they hang there. */
void gs_cl_forbid_after_fork(void);
bool gs_cl_forked(void);

static inline size_t gs_cl_bucket(uint64_t key) {
    return (size_t)((key * 0x9E3779B97F4A7C15U) >> 32) % GS_CL_BUCKETS;
}

bool gs_cl_out_of_memory(cl_int code);

/* From a launch, the second code may also mean that a kernel has gone wrong. */
static inline bool gs_cl_is_shortage(cl_int code) {
    return gs_cl_out_of_memory(code) || code == CL_OUT_OF_RESOURCES;
}

/* Turns a driver's code into a status. `doing` completes "failed while ...". */
gs_status gs_cl_check(gs_cl_device *device, cl_int code, const char *doing, gs_call *call);

gs_status gs_cl_finish(gs_cl_device *device, gs_call *call);

#endif
