/* The address space of a buffer, in code that both back ends compile. */
#ifndef GS_KERNELS_COMMON_SPACE_H
#define GS_KERNELS_COMMON_SPACE_H

#ifdef __OPENCL_VERSION__
#define GS_ON_DEVICE global
#else
#define GS_ON_DEVICE
#endif

#endif
