/* Creates an OpenCL device's context and queue, and handles driver errors and forks. */
#include "backend/opencl/context.h"

static atomic_bool has_drivers;
static bool forked;

static void mark_forked(void) {
    forked = has_drivers;
}

__attribute__((constructor)) static void watch_forks(void) {
    gs_after_fork(mark_forked);
}

void gs_cl_forbid_after_fork(void) {
    has_drivers = true;
}

bool gs_cl_forked(void) {
    return forked;
}

bool gs_cl_out_of_memory(cl_int code) {
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
}

gs_status gs_cl_check(gs_cl_device *device, cl_int code, const char *action, gs_call *call) {
    if (code == CL_SUCCESS)
        return GS_OK;
    device->failures++;
    bool is_out_of_memory = gs_cl_out_of_memory(code);
    return GS_FAIL(call, is_out_of_memory ? GS_ERROR_MEMORY : GS_ERROR_DEVICE,
                   "%s (%s) %s while %s (OpenCL error %d)", device->common.spec,
                   device->common.name, is_out_of_memory ? "ran out of memory" : "failed", action,
                   (int)code);
}

static cl_int open_queue(gs_cl_device *device) {
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)device->platform, 0};
    cl_int code;
    cl_context context =
        device->api->clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    cl_command_queue queue = device->api->clCreateCommandQueue(context, device->id, 0, &code);
    if (code != CL_SUCCESS) {
        device->api->clReleaseContext(context);
        return code;
    }
    device->context = context;
    device->queue = queue;
    return CL_SUCCESS;
}

/* Drains the queues after a failure. A failed call may have left a transfer in progress, from
 * memory that is about to be reused. */
static gs_status recover(gs_cl_device *device, gs_call *call) {
    size_t failures = device->failures;
    if (failures == device->recovered_failures)
        return GS_OK;
    cl_command_queue upload_queue = device->upload_queue;
    cl_int code = device->api->clFinish(device->queue);
    if (code == CL_SUCCESS && upload_queue)
        code = device->api->clFinish(upload_queue);
    if (code == CL_SUCCESS)
        device->recovered_failures = failures;
    return gs_cl_check(device, code, "recovering from a failure", call);
}

gs_status gs_cl_ready(gs_cl_device *device, gs_call *call) {
    if (forked)
        return GS_FAIL(call, GS_ERROR_DEVICE,
                       "%s (%s) cannot be used in a process that was forked after OpenCL was "
                       "loaded; use the 'spawn' start method, or device='cpu'",
                       device->common.spec, device->common.name);
    if (device->queue)
        return recover(device, call);
    gs_lock(&device->lock);
    cl_int code = device->queue ? CL_SUCCESS : open_queue(device);
    gs_unlock(&device->lock);
    return gs_cl_check(device, code, "creating a context", call);
}

gs_status gs_cl_finish(gs_cl_device *device, gs_call *call) {
    if (!device->queue)
        return GS_OK;
    GS_TRY(gs_cl_ready(device, call));
    return gs_cl_check(device, device->api->clFinish(device->queue), "running queued work", call);
}
