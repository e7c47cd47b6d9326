/* A lower triangle of up to GS_BLOCK rows in local memory, packed column by column. */
#ifndef GS_KERNELS_LINALG_TRIANGLE_H
#define GS_KERNELS_LINALG_TRIANGLE_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

#define GS_PACKED_ENTRIES (GS_BLOCK * (GS_BLOCK + 1) / 2)

/* Computes x / pivot from `reciprocal` = 1 / pivot, because division is slow and is on these
 * kernels' critical path. One correction step keeps an exact quotient exact.
 *
 * It falls back on division if the reciprocal is not a normal number. The reciprocal of a tiny
 * pivot overflows, and that of a huge pivot is subnormal, which a device may flush to 0.
 */
GS_INLINE real gs_divide_by(real x, real pivot, real reciprocal) {
    if (!isnormal(reciprocal))
        return x / pivot;
    real quotient = x * reciprocal;
    return fma(fma(-quotient, pivot, x), reciprocal, quotient);
}

/* The offset at which row 0 of a column would be, so that entry (i, j) is at
 * gs_packed_column(j) + i. */
GS_INLINE uint gs_packed_column(uint column) {
    return column * (2 * GS_BLOCK - 1 - column) / 2;
}

/* Loads a lower triangle into `packed`. Adjacent work-items read along the contiguous axis. A
 * barrier must follow. */
GS_INLINE void gs_load_triangle(local real *packed, global const real *data,
                                const gs_layout *layout, ulong matrix, uint diagonal) {
    enum { LINES = GS_GROUP_SIZE / GS_BLOCK, PER_ITEM = GS_BLOCK / LINES };
    bool row_major = abs(layout->column_stride) < abs(layout->row_stride);
    uint fast = get_local_id(0) % GS_BLOCK, slow = get_local_id(0) / GS_BLOCK;
    real x[PER_ITEM];
    GS_UNROLL_VARIANT
    for (uint i = 0; i < PER_ITEM; i++) {
        uint row = row_major ? slow + i * LINES : fast,
             column = row_major ? fast : slow + i * LINES;
        x[i] =
            row >= column && row < layout->rows ? data[gs_entry(layout, matrix, row, column)] : 0;
    }
    GS_UNROLL_VARIANT
    for (uint i = 0; i < PER_ITEM; i++) {
        uint row = row_major ? slow + i * LINES : fast,
             column = row_major ? fast : slow + i * LINES;
        if (row == column && diagonal != GS_NON_UNIT)
            x[i] = diagonal == GS_UNIT || x[i] == 0 ? 1 : x[i] / 2;
        if (row >= column)
            packed[gs_packed_column(column) + row] = x[i];
    }
}

#endif
