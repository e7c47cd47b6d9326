/* Choosing SIMD code at run time.
 *
 * The build compiles each *_simd.c file once per variant: an instruction set and a compute type.
 * Such a file defines one symbol, GS_SIMD_SYMBOL(name), which has the variant as a suffix. The
 * calling file declares the variants with GS_SIMD_VARIANTS(type, name) and selects one with
 * GS_SIMD_CHOOSE. Files in csrc/array/ are also compiled for integers, and their variants are
 * declared with GS_SIMD_NUMBER_VARIANTS.
 */
#ifndef GS_BACKEND_CPU_SIMD_H
#define GS_BACKEND_CPU_SIMD_H

#include "base/call.h"
#include "kernels/common/loops.h"

/* The baseline is whatever every processor of the architecture has: SSE2 or NEON. */
typedef enum { GS_SIMD_BASELINE, GS_SIMD_AVX2, GS_SIMD_AVX512 } gs_instruction_set;

/* The compute type: the type in which arithmetic is done, whatever the type of the stored data. It
 * selects the type `number` in kernels/math/number.h. */
typedef enum {
    GS_COMPUTE_DOUBLE,
    GS_COMPUTE_SINGLE,
    GS_COMPUTE_INTEGER,
    GS_COMPUTE_COUNT
} gs_compute;

/* Selects the widest instruction set that the processor supports, or the one that the environment
 * variable GPUSTAT_SIMD names. */
gs_status gs_simd_configure(gs_call *call);
gs_instruction_set gs_simd_current(void);
const char *gs_simd_name(void);

#define GS_SIMD_JOIN(name, variant) name##_##variant
#define GS_SIMD_EXPAND(name, variant) GS_SIMD_JOIN(name, variant)
#define GS_SIMD_SYMBOL(name) GS_SIMD_EXPAND(name, GS_SIMD_VARIANT)

/* GS_SIMD_SET_COUNT is the number of instruction sets in this build. */
#if GS_SIMD_SET_COUNT == 3
#define GS_SIMD_SETS(ROW, type, name)                                                              \
    ROW(type, name##_baseline) ROW(type, name##_avx2) ROW(type, name##_avx512)
#elif GS_SIMD_SET_COUNT == 2
#define GS_SIMD_SETS(ROW, type, name) ROW(type, name##_baseline) ROW(type, name##_avx2)
#else
#define GS_SIMD_SETS(ROW, type, name) ROW(type, name##_baseline)
#endif

#define GS_SIMD_DECLARE(type, stem) extern const type stem##_double, stem##_single, stem##_integer;
#define GS_SIMD_REALS(type, stem) {&stem##_double, &stem##_single},
#define GS_SIMD_NUMBERS(type, stem) {&stem##_double, &stem##_single, &stem##_integer},
#define GS_SIMD_TABLE(ROW, type, name)                                                             \
    GS_SIMD_SETS(GS_SIMD_DECLARE, type, name)                                                      \
    static const type *const name##_variants[][GS_COMPUTE_COUNT] = {GS_SIMD_SETS(ROW, type, name)}

#define GS_SIMD_VARIANTS(type, name) GS_SIMD_TABLE(GS_SIMD_REALS, type, name)
#define GS_SIMD_NUMBER_VARIANTS(type, name) GS_SIMD_TABLE(GS_SIMD_NUMBERS, type, name)

/* `compute` is a gs_compute, or a bool that is true for float32 and false for float64. */
#define GS_SIMD_CHOOSE(name, compute) (name##_variants[gs_simd_current()][(compute)])

#endif
