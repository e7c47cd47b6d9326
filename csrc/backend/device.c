/* The native CPU device, and the operations that every device supports. */
#include "backend/device.h"

#include <stdio.h>

#include "backend/cpu/pool.h"
#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/context.h"
#include "backend/opencl/pool.h"
#include "base/system.h"

static gs_mutex cpu_lock = GS_MUTEX_INITIALIZER;
static gs_device cpu;

static void unlock_in_child(void) {
    gs_mutex_init(&cpu_lock);
}

/* The fork handler is registered when the library loads. If it were registered on first use, a fork
 * that is already in progress would miss it. */
__attribute__((constructor)) static void watch_forks(void) {
    gs_after_fork(unlock_in_child);
}

static gs_status describe_cpu(gs_call *call) {
    GS_TRY(gs_simd_configure(call));
    GS_TRY(gs_threads_configure(call));
    cpu.kind = GS_KIND_CPU;
    cpu.memory = gs_physical_memory();
    cpu.has_float64 = true;
    snprintf(cpu.spec, sizeof cpu.spec, "cpu");
    snprintf(cpu.driver, sizeof cpu.driver, "native, %s", gs_simd_name());
    gs_processor_name(cpu.name, sizeof cpu.name);
    cpu.compute_units = gs_thread_count(); /* set last: nonzero means "initialised" */
    return GS_OK;
}

gs_status gs_cpu_device(gs_device **device, gs_call *call) {
    gs_lock(&cpu_lock);
    gs_status status = cpu.compute_units ? GS_OK : describe_cpu(call);
    gs_unlock(&cpu_lock);
    *device = &cpu;
    return status;
}

gs_status gs_device_synchronize(gs_device *device, gs_call *call) {
    return device->opencl ? gs_cl_finish(device->opencl, call) : GS_OK;
}

uint64_t gs_max_buffer_bytes(const gs_device *device) {
    return device->opencl ? device->opencl->max_buffer_bytes : device->memory;
}

void gs_device_trim(gs_device *device) {
    if (device->opencl)
        gs_cl_trim(device->opencl);
    else
        gs_cpu_trim(device);
}
