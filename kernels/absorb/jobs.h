/* What the kernels for row-major matrices (csrc/design/levels/row_matrix.h) share with the host. */
#ifndef GS_KERNELS_ABSORB_JOBS_H
#define GS_KERNELS_ABSORB_JOBS_H

#include "kernels/common/launch.h"
#include "kernels/common/space.h"
#include "kernels/math/real.h"

/* A work-group of row_gram takes a square of X'WX with this edge, and this many rows at a time. */
#define GS_GRAM_EDGE 16
#define GS_GRAM_STEP 64

/* How gs_gather_rows combines a value with the one in the target. */
#define GS_SET_ROWS 0
#define GS_ADD_ROWS 1
#define GS_SUBTRACT_ROWS 2
#define GS_DIVIDE_ROWS 3

GS_INLINE void gs_combine_value(uint32_t combination, GS_ON_DEVICE real *target, real value) {
    if (combination == GS_SET_ROWS)
        *target = value;
    else if (combination == GS_DIVIDE_ROWS)
        *target /= value;
    else
        *target += combination == GS_ADD_ROWS ? value : -value;
}

GS_INLINE real gs_dot_row(GS_ON_DEVICE const real *a, GS_ON_DEVICE const real *b, uint32_t count) {
    real sum = 0;
    for (uint32_t k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

/* Replaces a row x by L x. It goes from the last entry to the first, so it needs no copy. */
GS_INLINE void gs_transform_row(GS_ON_DEVICE real *row, GS_ON_DEVICE const real *l,
                                uint32_t width) {
    for (uint32_t j = width; j-- > 0;)
        row[j] = gs_dot_row(l + (uint64_t)j * width, row, j + 1);
}

#endif
