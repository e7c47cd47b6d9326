/* Builds the compiler options that select a kernel's variant. */
#include "array/variant.h"

#include <string.h>

#include "backend/opencl/context.h"

static char *append(char *end, const char *text) {
    size_t length = strlen(text);
    memcpy(end, text, length + 1);
    return end + length;
}

/* Formats by hand, because this runs at every launch and snprintf is slow. */
static void write_traits(char *end, uint64_t traits) {
    end = append(end, " -DGS_TRAITS=0x");
    for (int shift = 60; shift >= 0; shift -= 4)
        *end++ = "0123456789ABCDEF"[(traits >> shift) & 15];
    append(end, "UL");
}

gs_status gs_cl_find_variant(gs_device *device, const char *name, gs_dtype compute, uint64_t traits,
                             const char *options, const gs_cl_kernel **kernel, gs_call *call) {
    static const char *const compute_options[] = {[GS_COMPUTE_DOUBLE] = "",
                                                  [GS_COMPUTE_SINGLE] = " -DGS_SINGLE=1",
                                                  [GS_COMPUTE_INTEGER] = " -DGS_INTEGER=1"};
    GS_TRY(gs_check_dtype(device, compute, call));
    char all_options[256],
        *end = append(append(all_options, options), compute_options[gs_compute_of(compute)]);
    /* Without this option, float32 division may be 2.5 ulp off, and 3 / 3 need not be 1. */
    if (device->opencl->has_ieee_division)
        end = append(end, " -cl-fp32-correctly-rounded-divide-sqrt");
    if (device->kind != GS_KIND_CPU)
        write_traits(end, traits);
    return gs_cl_find_kernel(device, name, all_options, kernel, call);
}
