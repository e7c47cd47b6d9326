/* Detects the processor's instruction set. */
#include "backend/cpu/simd.h"

#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"baseline", "avx2", "avx512"};
#ifndef GS_SIMD_SET_COUNT
#error "the build must define GS_SIMD_SET_COUNT, or only the slowest instruction set would be used"
#endif

static gs_instruction_set current = GS_SIMD_BASELINE;

static gs_instruction_set widest_supported(void) {
#if GS_SIMD_SET_COUNT > 1
    /* Every processor with AVX2 and FMA also has F16C. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return GS_SIMD_SET_COUNT > 2 && __builtin_cpu_supports("avx512f") &&
                       __builtin_cpu_supports("avx512dq")
                   ? GS_SIMD_AVX512
                   : GS_SIMD_AVX2;
#endif
    return GS_SIMD_BASELINE;
}

gs_status gs_simd_configure(gs_call *call) {
    gs_instruction_set widest = widest_supported();
    const char *requested = getenv("GPUSTAT_SIMD");
    if (!requested || !*requested)
        requested = names[widest];
    for (gs_instruction_set set = GS_SIMD_BASELINE; set <= widest; set++)
        if (strcmp(requested, names[set]) == 0) {
            current = set;
            return GS_OK;
        }
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "GPUSTAT_SIMD must be baseline, avx2 or avx512, and at most %s on this "
                   "processor, not '%s'",
                   names[widest], requested);
}

gs_instruction_set gs_simd_current(void) {
    return current;
}

const char *gs_simd_name(void) {
    return names[current];
}
