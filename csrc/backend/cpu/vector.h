/* One SIMD register of `real`, for *_simd.c files. Arithmetic uses the ordinary operators. */
#ifndef GS_BACKEND_CPU_VECTOR_H
#define GS_BACKEND_CPU_VECTOR_H

#include <string.h>

#include "backend/cpu/simd.h"
#include "kernels/math/real.h"

#if defined(__AVX512F__)
#define GS_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define GS_VECTOR_BYTES 32
#else
#define GS_VECTOR_BYTES 16
#endif

typedef real gs_vector __attribute__((vector_size(GS_VECTOR_BYTES)));
enum { GS_LANES = GS_VECTOR_BYTES / sizeof(real) };

/* Neither the load nor the store needs an aligned address. */
GS_INLINE gs_vector gs_vector_load(const real *source) {
    gs_vector vector;
    memcpy(&vector, source, sizeof vector);
    return vector;
}

GS_INLINE void gs_vector_store(real *target, gs_vector vector) {
    memcpy(target, &vector, sizeof vector);
}

GS_INLINE double gs_vector_sum(gs_vector vector) {
    double even = 0, odd = 0;
    for (int lane = 0; lane < GS_LANES; lane += 2) {
        even += vector[lane];
        odd += vector[lane + 1];
    }
    return even + odd;
}

#endif
