/* What packing computes for a column, on the host and on a device with float64. */
#ifndef GS_KERNELS_DESIGN_PACKING_H
#define GS_KERNELS_DESIGN_PACKING_H

#include "kernels/common/dtype.h"
#include "kernels/math/real.h"

#ifndef __OPENCL_VERSION__
#include <math.h>
#endif

typedef struct {
    double sum, squares; /* of the stored values */
    double min, max;     /* of the user's values */
    double nan_check;    /* NaN if any value is not finite, and else 0 */
    /* For half precision: the sums of the rounding errors, of their squares, and of their products
     * with the values. */
    double errors, error_squares, error_products;
} gs_column_moments;

GS_INLINE gs_column_moments gs_no_moments(void) {
    gs_column_moments moments = {0, 0, INFINITY, -INFINITY, 0, 0, 0, 0};
    return moments;
}

GS_INLINE void gs_add_moments(gs_column_moments *total, gs_column_moments more) {
    total->sum += more.sum;
    total->squares += more.squares;
    total->min = more.min < total->min ? more.min : total->min;
    total->max = more.max > total->max ? more.max : total->max;
    total->nan_check += more.nan_check;
    total->errors += more.errors;
    total->error_squares += more.error_squares;
    total->error_products += more.error_products;
}

/* The largest value stored for an inactive row. Products of stored values must be finite too, or
 * the row's weight of 0 would not cancel them. */
GS_INLINE double gs_max_stored_value(uint32_t storage) {
    return storage == GS_FLOAT16 ? 65504 : storage == GS_FLOAT32 ? 1e15 : 1e150;
}

/* The arguments of the kernel pack_columns. A work-group takes a band of columns. */
typedef struct {
    uint64_t offset; /* of the array's first element */
    uint64_t first_row, rows;
    uint32_t columns, band_columns;
    uint32_t source, storage; /* gs_dtype */
} gs_pack_job;

#endif
