/* Scans (cumulative statistics). The order of summation depends only on the source's shape and
 * strides, and on the device. */
#ifndef GS_ARRAY_SCAN_H
#define GS_ARRAY_SCAN_H

#include "array/lines.h"

typedef struct {
    gs_statistic statistic; /* sum, prod, max, min or logsumexp */
    int axis;
    gs_dtype dtype; /* of the result, or GS_NO_DTYPE */
    bool reverse, exclusive, skip_nan;
} gs_scan_options;

gs_status gs_scan(gs_array *result, const gs_array *source, const gs_scan_options *options,
                  gs_call *call);

/* --- Implemented by each back end. A reversed scan arrives with negated strides. --- */

typedef struct {
    const gs_fold_plan *fold_plan;
    const gs_array *target;
    gs_lines lines; /* of the target */
    bool exclusive;
    uint64_t first; /* the first output of an exclusive scan, encoded by gs_constant */
} gs_scan_pass;

gs_status gs_scan_on_cpu(const gs_scan_pass *pass, gs_call *call);
gs_status gs_scan_on_opencl(const gs_scan_pass *pass, gs_call *call);

#endif
