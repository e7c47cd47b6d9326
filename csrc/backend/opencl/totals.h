/* The second stage of a reduction: adding up the partial sums of the work-groups. */
#ifndef GS_BACKEND_OPENCL_TOTALS_H
#define GS_BACKEND_OPENCL_TOTALS_H

#include "backend/buffer.h"

/* The size of `total` (kernels/math/total.h), whether it is a double or a pair of floats. */
enum { GS_TOTAL_BYTES = 8 };

/* Downloads a whole buffer of totals, from either back end, as doubles. */
gs_status gs_download_totals(const gs_buffer *totals, double *sums, gs_call *call);

/* `partials` is a row-major matrix of totals, `rows` by `count`. Sums each column in a fixed order,
 * and downloads the `count` sums. */
gs_status gs_cl_sum_partials(const gs_buffer *partials, size_t rows, size_t count, double *sums,
                             gs_call *call);

#endif
