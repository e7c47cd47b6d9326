/* Basic definitions for headers that compile as both OpenCL C and C.
 *
 * `real` is the compute type: float if GS_SINGLE is 1, and otherwise double. Code that uses it must
 * write constants as integers or cast them, because 0.5 is a double and some devices have no
 * doubles.
 */
#ifndef GS_MATH_REAL_H
#define GS_MATH_REAL_H

#ifndef GS_SINGLE
#define GS_SINGLE 0
#endif
#ifndef GS_INTEGER
#define GS_INTEGER 0
#endif

#ifdef __OPENCL_VERSION__
#if GS_HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef uint uint32_t;
typedef ulong uint64_t;
typedef long int64_t;
#define GS_INT64_MAX LONG_MAX
#else
#include <stdbool.h>
#include <stdint.h>
#define GS_HAS_FLOAT64 1
#define GS_INT64_MAX INT64_MAX
#endif

/* Inlining is forced in OpenCL C too, because Mesa and PoCL miscompile some calls that are not
 * inlined. */
#define GS_INLINE static inline __attribute__((always_inline))

/* Fully unrolls a loop whose trip count is a small constant. */
#if defined(__OPENCL_VERSION__) || defined(__clang__)
#define GS_UNROLL _Pragma("unroll")
#else
#define GS_UNROLL _Pragma("GCC unroll 16")
#endif

#if GS_SINGLE || !GS_HAS_FLOAT64
typedef float real;
#else
typedef double real;
#endif

#endif
