/* The ground for headers that compile as both OpenCL C and C.
 *
 * `real` is the compute type: float if GS_SINGLE is 1, else double. Code that uses it keeps to
 * integer literals and casts, since 0.5 is a double and some devices have none. */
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

/* Forced in OpenCL C too: Mesa's and PoCL's compilers get some calls wrong that they leave. */
#define GS_INLINE static inline __attribute__((always_inline))

/* Unrolls a loop of a known, small count completely. */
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
