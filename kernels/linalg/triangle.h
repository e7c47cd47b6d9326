/* A lower triangle of up to GS_BLOCK rows in local memory, packed column by column. */
#ifndef GS_KERNELS_LINALG_TRIANGLE_H
#define GS_KERNELS_LINALG_TRIANGLE_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

#define GS_PACKED_ENTRIES (GS_BLOCK * (GS_BLOCK + 1) / 2)

/* x / pivot, given 1 / pivot. Division is slow, and these kernels wait for each. The correction
 * keeps an exact quotient exact. A tiny pivot has no reciprocal, and a huge one's is subnormal,
 * which a device may take for 0. */
GS_INLINE real gs_divide_by(real x, real pivot, real reciprocal) {
    if (!isnormal(reciprocal))
        return x / pivot;
    real quotient = x * reciprocal;
    return fma(fma(-quotient, pivot, x), reciprocal, quotient);
}

/* Where a column would have its row 0. */
GS_INLINE uint gs_packed_column(uint column) {
    return column * (2 * GS_BLOCK - 1 - column) / 2;
}

/* Work-items run along whichever axis is contiguous. A barrier must follow. */
GS_INLINE void gs_load_triangle(local real *packed, global const real *data,
                                const gs_layout *layout, ulong matrix, uint diagonal) {
    enum { LINES = GS_GROUP_SIZE / GS_BLOCK, SHARE = GS_BLOCK / LINES };
    bool by_rows = abs(layout->column_step) < abs(layout->row_step);
    uint fast = get_local_id(0) % GS_BLOCK, slow = get_local_id(0) / GS_BLOCK;
    real x[SHARE];
    GS_UNROLL_VARIANT
    for (uint i = 0; i < SHARE; i++) {
        uint row = by_rows ? slow + i * LINES : fast, column = by_rows ? fast : slow + i * LINES;
        x[i] =
            row >= column && row < layout->rows ? data[gs_entry(layout, matrix, row, column)] : 0;
    }
    GS_UNROLL_VARIANT
    for (uint i = 0; i < SHARE; i++) {
        uint row = by_rows ? slow + i * LINES : fast, column = by_rows ? fast : slow + i * LINES;
        if (row == column && diagonal != GS_AS_STORED)
            x[i] = diagonal == GS_UNIT || x[i] == 0 ? 1 : x[i] / 2;
        if (row >= column)
            packed[gs_packed_column(column) + row] = x[i];
    }
}

#endif
