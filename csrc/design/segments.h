/* Sums over segments, which are runs of consecutive entries, on either back end:
 *
 *     sums[s, :] = the sum, over the entries k of segment s, of factors[k] * source[indices[k], :]
 *
 * That is the product of a matrix in compressed sparse row form with a dense one. If the entries
 * are rows sorted by level (sort.h), it gives sums by level.
 *
 * The order of the additions is fixed. A long segment is cut into pieces, so that its work spreads
 * out, and further stages add up the pieces' sums. */
#ifndef GS_DESIGN_SEGMENTS_H
#define GS_DESIGN_SEGMENTS_H

#include "array/dtype.h"
#include "backend/buffer.h"

enum { GS_MAX_SEGMENT_STAGES = 7 }; /* enough for 2^32 entries */

/* A zeroed struct may be released. */
typedef struct {
    size_t count, stages;
    /* Each stage's number of pieces, and their boundaries as uint32. The pieces of the last stage
     * are the segments. */
    size_t pieces[GS_MAX_SEGMENT_STAGES];
    gs_buffer starts[GS_MAX_SEGMENT_STAGES];
} gs_segments;

/* Segment s has the entries from starts[s] up to starts[s + 1]. `count` must be at least 1. Release
 * the segments even if this fails. */
gs_status gs_segments_init(gs_segments *segments, gs_device *device, const uint32_t *starts,
                           size_t count, gs_call *call);
void gs_segments_release(gs_segments *segments);

typedef struct {
    gs_dtype dtype; /* of `source` and `factors`: float32 or float64 */
    size_t width;
    gs_buffer source;  /* row-major, with `width` values in a row */
    gs_buffer indices; /* a uint32 for each entry; if it is empty, entry k takes row k */
    /* Empty, or a value for each entry from `first_factor` on. The other entries have a factor
     * of 1. A segment must start at `first_factor`. */
    gs_buffer factors;
    size_t first_factor;
    bool squares_factors;
    bool has_totals;  /* `source` has the type `total`, and there are no indices or factors */
    size_t first_sum; /* for gs_sum_segments_into: the row of `sums` that the first segment fills */
} gs_segment_job;

/* Allocates `sums` and fills it, row-major, with the type `total` of kernels/math/total.h. On the
 * CPU that is a double. The caller releases `sums`, whatever the status. */
gs_status gs_sum_segments(const gs_segments *segments, const gs_segment_job *job, gs_buffer *sums,
                          gs_call *call);

/* As gs_sum_segments, but writes to a buffer that has room for the sums. */
gs_status gs_sum_segments_into(const gs_segments *segments, const gs_segment_job *job,
                               gs_buffer sums, gs_call *call);

/* As gs_sum_segments, but writes the sums to host memory. */
gs_status gs_sum_segments_to_host(const gs_segments *segments, const gs_segment_job *job,
                                  double *sums, gs_call *call);

typedef struct {
    /* Sums the pieces from `first` up to `end` on the CPU. */
    void (*sum)(const gs_segment_job *job, const uint32_t *starts, size_t first, size_t end,
                double *sums);
} gs_segment_loops;

#endif
