/* The second stage of a reduction: adding up what each work-group found. */
#ifndef GS_BACKEND_OPENCL_TOTALS_H
#define GS_BACKEND_OPENCL_TOTALS_H

#include "backend/buffer.h"

/* Either form of `total` in kernels/math/total.h. */
enum { GS_TOTAL_BYTES = 8 };

/* `partials` holds `parts` rows of `count` totals. Adds the rows in a fixed order, and brings the
 * `count` sums to the host. */
gs_status gs_cl_sum_partials(const gs_buffer *partials, size_t parts, size_t count, double *sums,
                             gs_call *call);

#endif
