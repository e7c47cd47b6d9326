#include "array/variant.h"

#include <stdio.h>

#include "backend/opencl/context.h"

gs_status gs_cl_find_variant(gs_device *device, const char *name, gs_dtype compute, uint64_t traits,
                             const char *options, const gs_cl_kernel **kernel, gs_call *call) {
    static const char *const numbers[] = {[GS_COMPUTE_DOUBLE] = "", [GS_COMPUTE_SINGLE] = "-DGS_SINGLE=1", [GS_COMPUTE_INTEGER] = "-DGS_INTEGER=1"};
    GS_TRY(gs_check_dtype(device, compute, call));
    /* Without the flag, float32 division may be 2.5 ulp off, and 3 / 3 need not be 1. */
    const char *rounding = device->opencl->rounds_division ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
    char all[192];
    snprintf(all, sizeof all, "%s %s %s -DGS_%sTRAITS=%#llxUL", numbers[gs_compute_of(compute)], rounding, options,
             device->kind == GS_KIND_CPU ? "NO_" : "", device->kind == GS_KIND_CPU ? 0 : (unsigned long long)traits);
    return gs_cl_find_kernel(device, name, all, kernel, call);
}
