/* The state of an OpenCL device: one context and one in-order queue, both created on first use. */
#ifndef GS_BACKEND_OPENCL_CONTEXT_H
#define GS_BACKEND_OPENCL_CONTEXT_H

#include "backend/opencl/api.h"
#include "backend/types.h"
#include "base/system.h"

/* The number of buckets in the hash tables of cached buffers and of compiled kernels. */
enum { GS_CL_BUCKETS = 256 };

typedef struct gs_cl_device {
    gs_device common;
    const gs_cl_api *api;
    cl_platform_id platform;
    cl_device_id id;
    uint64_t max_buffer_bytes;
    size_t argument_bytes;
    bool shares_host_memory, has_ieee_division;
    bool flushes_subnormals;   /* for tests: kernels treat float32 subnormals as 0 */
    bool is_nvidia;            /* NVIDIA's own driver, which accepts inline PTX */
    uint32_t capability;       /* NVIDIA's compute capability times ten, or 0 */
    bool has_forward_progress; /* a started work-group keeps running while another waits for it */
    uint32_t max_polls;        /* how many times a waiting work-group polls before it gives up */
    uint64_t speed;            /* compute units times clock rate, for ranking */

    /* Guards the fields from here to `milestone`. It also guards kernel arguments, because
     * clSetKernelArg is not thread-safe. It is never held while a program builds, while the host
     * waits for a result, or during gs_poll. */
    gs_mutex lock;
    cl_context context;
    _Atomic(cl_command_queue) queue;
    /* For uploads that overlap kernels; created on first use. */
    _Atomic(cl_command_queue) upload_queue;
    struct gs_cl_cached_buffer *free_buffers[GS_CL_BUCKETS];
    size_t free_counts[GS_CL_BUCKETS];
    struct gs_cl_staging *free_staging;
    size_t launches;
    cl_event milestone; /* a recent launch, which the host waits for to bound the queue's length */

    /* The number of driver calls that have failed, and the value of `failures` when the queues were
     * last drained. */
    atomic_size_t failures, recovered_failures;

    /* Whether each matrix-product kernel has passed its test in linalg/opencl/gemm_dispatch.c. The
     * indices are [0 for tensor cores, 1 for CLBlast][floating dtype]. */
    atomic_int gemm_check_results[2][3];

    gs_mutex build_lock; /* guards additions to `kernels`; reading needs no lock */
    _Atomic(struct gs_cl_kernel *) kernels[GS_CL_BUCKETS];
} gs_cl_device;

/* Call before any other use of the driver. It creates the queue, and after a failure it drains the
 * queues. It fails in a forked child. */
gs_status gs_cl_ready(gs_cl_device *device, gs_call *call);

/* Makes OpenCL unavailable in any child that is forked from now on. Drivers hang in such a child.
 * gs_cl_forked returns whether this process is one. */
void gs_cl_forbid_after_fork(void);
bool gs_cl_forked(void);

static inline size_t gs_cl_bucket(uint64_t key) {
    return (size_t)((key * 0x9E3779B97F4A7C15U) >> 32) % GS_CL_BUCKETS;
}

bool gs_cl_out_of_memory(cl_int code);

/* After a launch, CL_OUT_OF_RESOURCES may also mean that a kernel has crashed. */
static inline bool gs_cl_is_out_of_resources(cl_int code) {
    return gs_cl_out_of_memory(code) || code == CL_OUT_OF_RESOURCES;
}

/* Converts an OpenCL error code to a status. `action` completes the message "failed while ...". */
gs_status gs_cl_check(gs_cl_device *device, cl_int code, const char *action, gs_call *call);

gs_status gs_cl_finish(gs_cl_device *device, gs_call *call);

#endif
