/* Choosing SIMD code at run time.
 *
 * The build compiles each *_simd.c file once per instruction set and compute type. Such a file
 * defines one symbol, GS_SIMD_SYMBOL(name), which gets the variant as a suffix. Its caller lists
 * the variants with GS_SIMD_VARIANTS(type, name) and takes one with GS_SIMD_CHOOSE. */
#ifndef GS_BACKEND_CPU_SIMD_H
#define GS_BACKEND_CPU_SIMD_H

#include "base/call.h"

/* The baseline is whatever every processor of the architecture has: SSE2 or NEON. */
typedef enum { GS_SIMD_BASELINE, GS_SIMD_AVX2, GS_SIMD_AVX512 } gs_simd_level;

/* Picks the widest level that the processor runs, or the one that GPUSTAT_SIMD names. */
gs_status gs_simd_configure(gs_call *call);
gs_simd_level gs_simd_current(void);
const char *gs_simd_name(void);

#define GS_SIMD_JOIN(name, variant) name##_##variant
#define GS_SIMD_EXPAND(name, variant) GS_SIMD_JOIN(name, variant)
#define GS_SIMD_SYMBOL(name) GS_SIMD_EXPAND(name, GS_SIMD_VARIANT)

#ifdef GS_SIMD_X86
#define GS_SIMD_VARIANTS(type, name)                                                               \
    extern const type name##_baseline_double, name##_baseline_single, name##_avx2_double,          \
        name##_avx2_single, name##_avx512_double, name##_avx512_single;                            \
    static const type *const name##_variants[][2] = {                                              \
        {&name##_baseline_double, &name##_baseline_single},                                        \
        {&name##_avx2_double, &name##_avx2_single},                                                \
        {&name##_avx512_double, &name##_avx512_single}}
#else
#define GS_SIMD_VARIANTS(type, name)                                                               \
    extern const type name##_baseline_double, name##_baseline_single;                              \
    static const type *const name##_variants[][2] = {                                              \
        {&name##_baseline_double, &name##_baseline_single}}
#endif

#define GS_SIMD_CHOOSE(name, single) (name##_variants[gs_simd_current()][(single)])

#endif
