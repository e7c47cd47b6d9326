/* Hints for the loops that the CPU's compiler vectorises. */
#ifndef GS_KERNELS_COMMON_LOOPS_H
#define GS_KERNELS_COMMON_LOOPS_H

/* GS_INDEPENDENT promises that no iteration of the next loop reads what another writes.
 * GS_ROLLED keeps a short loop from being unrolled before the vectoriser has seen it. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* loops that call libm cannot vectorise */
#define GS_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define GS_ROLLED _Pragma("nounroll")
#else
#define GS_INDEPENDENT _Pragma("GCC ivdep")
#define GS_ROLLED _Pragma("GCC unroll 1")
#endif

#endif
