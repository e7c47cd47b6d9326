/* Lists the OpenCL devices, once per process. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/device.h"
#include "backend/opencl/context.h"
#include "backend/opencl/loader.h"
#include "base/size.h"
#include "kernels/common/launch.h"

enum { MAX_DEVICES = 64, NVIDIA_VENDOR_ID = 0x10DE };

/* Properties of the extension cl_nv_device_attribute_query. */
enum { CAPABILITY_MAJOR = 0x4000, CAPABILITY_MINOR = 0x4001 };

static gs_mutex lock = GS_MUTEX_INITIALIZER;
static atomic_bool searched;
static gs_cl_platforms registered, unregistered;
static gs_cl_device storage[MAX_DEVICES];
static gs_device *ranked[MAX_DEVICES];
static gs_opencl_devices listing = {.devices = ranked};
static bool has_nvidia_gpu;
/* Failed driver calls since list_devices began, and those of them that ran out of resources. */
static size_t failures, resource_errors;

/* Counts a driver's error code in the totals above, and returns whether it means success. */
static bool succeeded(cl_int code) {
    failures += code != CL_SUCCESS;
    resource_errors += gs_cl_is_out_of_resources(code);
    return code == CL_SUCCESS;
}

/* Returns an integer property, or 0 if the driver does not know it. */
static uint64_t query_integer(const gs_cl_device *device, cl_uint property) {
    union {
        uint32_t as_32;
        uint64_t as_64;
    } value = {.as_64 = 0};
    size_t size = 0;
    if (!succeeded(device->api->clGetDeviceInfo(device->id, property, sizeof value, &value, &size)))
        return 0;
    return size == sizeof value.as_32 ? value.as_32 : value.as_64;
}

static void read_names(gs_cl_device *device) {
    char name[1024] = "", platform[1024] = "", version[1024] = "";
    const gs_cl_api *api = device->api;
    succeeded(api->clGetDeviceInfo(device->id, CL_DEVICE_NAME, sizeof name - 1, name, NULL));
    succeeded(
        api->clGetDeviceInfo(device->id, CL_DRIVER_VERSION, sizeof version - 1, version, NULL));
    succeeded(api->clGetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof platform - 1,
                                     platform, NULL));
    gs_device *common = &device->common;
    snprintf(common->name, sizeof common->name, "%.127s", name + strspn(name, " "));
    snprintf(common->driver, sizeof common->driver, "%.150s %.100s", platform, version);
}

static void read_limits(gs_cl_device *device) {
    gs_device *common = &device->common;
    uint64_t type = query_integer(device, CL_DEVICE_TYPE);
    /* Simulators report every device type at once, and must not be mistaken for a GPU. */
    common->kind = type & CL_DEVICE_TYPE_CPU   ? GS_KIND_CPU
                   : type & CL_DEVICE_TYPE_GPU ? GS_KIND_GPU
                                               : GS_KIND_ACCELERATOR;
    common->memory = query_integer(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    common->compute_units = gs_max(query_integer(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    common->has_float64 = query_integer(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    device->max_buffer_bytes = query_integer(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    device->argument_bytes = query_integer(device, CL_DEVICE_MAX_PARAMETER_SIZE);
    device->shares_host_memory = query_integer(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
    device->has_ieee_division = (query_integer(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    device->is_nvidia = common->kind == GS_KIND_GPU && strstr(common->driver, "NVIDIA CUDA");
    if (device->is_nvidia)
        device->capability = (uint32_t)(10 * query_integer(device, CAPABILITY_MAJOR) +
                                        query_integer(device, CAPABILITY_MINOR));
    device->has_forward_progress = device->is_nvidia;
    device->max_polls = 1 << 16; /* tens of milliseconds; a normal wait takes microseconds */
    device->speed = common->compute_units * query_integer(device, CL_DEVICE_MAX_CLOCK_FREQUENCY);
}

/* The largest work-group along the first axis, which is the only one that launches use. */
static size_t max_group_size(const gs_cl_device *device) {
    size_t axes[16] = {0};
    succeeded(device->api->clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof axes,
                                           axes, NULL));
    return gs_min(axes[0], query_integer(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

/* The version string is "OpenCL C 1.2" followed by vendor text. OpenCL 1.0 has no such string. */
static bool has_opencl_c_1_2(const gs_cl_device *device) {
    char text[1024] = "", *end;
    succeeded(device->api->clGetDeviceInfo(device->id, CL_DEVICE_OPENCL_C_VERSION, sizeof text - 1,
                                           text, NULL));
    long major = strtol(text + strcspn(text, "0123456789"), &end, 10);
    return major > 1 || (major == 1 && *end == '.' && strtol(end + 1, NULL, 10) >= 2);
}

/* Records why the device cannot run the kernels, if it cannot. */
static void find_unusable_reason(gs_cl_device *device) {
    char *text = device->common.unusable_reason;
    const size_t capacity = sizeof device->common.unusable_reason, items = max_group_size(device);
    const size_t bytes = query_integer(device, CL_DEVICE_LOCAL_MEM_SIZE);
    if (!query_integer(device, CL_DEVICE_COMPILER_AVAILABLE))
        snprintf(text, capacity,
                 "its driver has no compiler, and gpustat builds kernels from source");
    else if (!has_opencl_c_1_2(device))
        snprintf(text, capacity, "its driver lacks OpenCL C 1.2");
    else if (items < GS_GROUP_SIZE)
        snprintf(text, capacity, "it runs work-groups of at most %zu items, and gpustat needs %d",
                 items, GS_GROUP_SIZE);
    else if (bytes < GS_LOCAL_BYTES)
        snprintf(text, capacity, "it has %zu bytes of local memory, and gpustat needs %d", bytes,
                 GS_LOCAL_BYTES);
}

/* Environment variables with which tests simulate less capable devices. */
static void apply_test_switches(gs_device *device) {
    const char *memory = getenv("GPUSTAT_TEST_MEMORY");
    if (memory)
        device->memory = strtoull(memory, NULL, 10);
    const char *buffer = getenv("GPUSTAT_TEST_BUFFER");
    if (buffer)
        device->opencl->max_buffer_bytes = strtoull(buffer, NULL, 10);
    if (getenv("GPUSTAT_TEST_NO_FLOAT64"))
        device->has_float64 = false;
    if (getenv("GPUSTAT_TEST_NO_SUBNORMALS"))
        device->opencl->flushes_subnormals = true;
    if (getenv("GPUSTAT_TEST_AS_GPU"))
        device->kind = GS_KIND_GPU;
    if (getenv("GPUSTAT_TEST_PORTABLE"))
        device->opencl->is_nvidia = device->opencl->has_forward_progress = false;
    const char *capability = getenv("GPUSTAT_TEST_CAPABILITY");
    if (capability)
        device->opencl->capability = (uint32_t)strtoul(capability, NULL, 10);
    const char *max_polls = getenv("GPUSTAT_TEST_PATIENCE");
    if (max_polls) {
        device->opencl->has_forward_progress = true;
        device->opencl->max_polls = (uint32_t)strtoul(max_polls, NULL, 10);
    }
}

static void add_platform(const gs_cl_api *api, cl_platform_id platform) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    const cl_ulong types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    if (!succeeded(api->clGetDeviceIDs(platform, types, MAX_DEVICES, ids, &count)))
        count = 0;
    for (cl_uint i = 0; i < count && listing.count < MAX_DEVICES; i++) {
        gs_cl_device *device = &storage[listing.count];
        gs_device *common = &device->common;
        size_t earlier_resource_errors = resource_errors;
        *device =
            (gs_cl_device){.common.opencl = device, .api = api, .platform = platform, .id = ids[i]};
        read_names(device);
        read_limits(device);
        find_unusable_reason(device);
        apply_test_switches(common);
        uint64_t vendor = query_integer(device, CL_DEVICE_VENDOR_ID);
        if (resource_errors > earlier_resource_errors)
            continue;
        has_nvidia_gpu |= common->kind == GS_KIND_GPU && vendor == NVIDIA_VENDOR_ID;
        snprintf(common->address, sizeof common->address, "opencl:%zu:%u", listing.platform_count,
                 i);
        ranked[listing.count++] = common;
    }
    listing.platform_count++;
}

/* Ranks usable devices first. Ties go to GPUs, then to devices with their own memory, and then to
 * faster ones. Any that remain keep the driver's order. */
static int compare_devices(const void *left, const void *right) {
    const gs_cl_device *a = (*(gs_device *const *)left)->opencl;
    const gs_cl_device *b = (*(gs_device *const *)right)->opencl;
    if (!a->common.unusable_reason[0] != !b->common.unusable_reason[0])
        return a->common.unusable_reason[0] ? 1 : -1;
    if (a->common.kind != b->common.kind)
        return a->common.kind < b->common.kind ? -1 : 1;
    if (a->shares_host_memory != b->shares_host_memory)
        return a->shares_host_memory ? 1 : -1;
    if (a->speed != b->speed)
        return a->speed > b->speed ? -1 : 1;
    return a < b ? -1 : 1;
}

static void add_platforms(const gs_cl_platforms *platforms) {
    succeeded(platforms->code);
    for (size_t i = 0; i < platforms->count; i++)
        add_platform(&platforms->api, platforms->ids[i]);
}

static void list_devices(void) {
    listing.count = listing.platform_count = failures = resource_errors = 0;
    has_nvidia_gpu = false;
    listing.has_loader = gs_cl_registered_platforms(&registered);
    add_platforms(&registered);
    if (!has_nvidia_gpu) {
        gs_cl_nvidia_platforms(&unregistered);
        add_platforms(&unregistered);
    }
}

/* Lists the devices, and retries once if a driver call failed. The failure may be transient. It may
 * also come from a broken driver, which must not hide the other devices. If resources ran out and
 * no device was found, later calls search again. */
static void search(void) {
    list_devices();
    if (failures)
        list_devices();
    qsort(ranked, listing.count, sizeof(gs_device *), compare_devices);
    for (size_t i = 0; i < listing.count; i++) {
        gs_device *device = ranked[i];
        gs_mutex_init(&device->opencl->lock);
        gs_mutex_init(&device->opencl->build_lock);
        if (device->kind == GS_KIND_GPU && !device->unusable_reason[0])
            snprintf(device->spec, sizeof device->spec, "gpu:%zu", i);
        else
            memcpy(device->spec, device->address, sizeof device->spec);
    }
    searched = listing.count > 0 || !resource_errors;
}

gs_status gs_find_opencl_devices(const gs_opencl_devices **result, gs_call *call) {
    *result = &listing;
    if (searched)
        return GS_OK;
    if (gs_cl_forked())
        return GS_FAIL(
            call, GS_ERROR_DEVICE,
            "this process was forked from one that had begun to use OpenCL; use the 'spawn' start "
            "method, or device='cpu'");
    static const gs_opencl_devices none_yet = {.has_loader = true};
    gs_cl_forbid_after_fork();
    gs_lock(&lock);
    if (!searched)
        search();
    *result = searched ? &listing : &none_yet;
    gs_unlock(&lock);
    return GS_OK;
}

void gs_drain_opencl_devices(void) {
    gs_call ignored = {0};
    for (size_t i = 0; searched && i < listing.count; i++)
        gs_device_synchronize(ranked[i], &ignored);
}
