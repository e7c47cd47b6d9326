/* What the kernels for row-major matrices (csrc/design/levels/row_matrix.h) share with the host. */
#ifndef GS_KERNELS_ABSORB_JOBS_H
#define GS_KERNELS_ABSORB_JOBS_H

#include "kernels/common/launch.h"
#include "kernels/math/real.h"

#ifdef __OPENCL_VERSION__
#define GS_ON_DEVICE global
#else
#define GS_ON_DEVICE
#endif

/* A work-group of row_gram takes a square of X'WX with this edge, and this many rows at a time. */
#define GS_GRAM_EDGE 16
#define GS_GRAM_STEP 64

/* Replaces a row x by L x. It goes from the last entry to the first, so it needs no copy. */
GS_INLINE void gs_transform_row(GS_ON_DEVICE real *row, GS_ON_DEVICE const real *l,
                                uint32_t width) {
    for (uint64_t j = width; j-- > 0;) {
        real sum = 0;
        for (uint64_t k = 0; k <= j; k++)
            sum += l[j * width + k] * row[k];
        row[j] = sum;
    }
}

#endif
