/* Scans. The order of their sums depends on the layout and the device alone. */
#ifndef GS_ARRAY_SCAN_H
#define GS_ARRAY_SCAN_H

#include "array/lines.h"

typedef struct {
    gs_statistic statistic; /* a sum, a product, an extreme or logsumexp */
    int axis;
    gs_dtype dtype; /* of the result, or GS_NO_DTYPE */
    bool reverse, exclusive, skip_nan;
} gs_scanning;

gs_status gs_scan(gs_array *result, const gs_array *source, const gs_scanning *scanning,
                  gs_call *call);

/* --- The forms. A reversed scan has negative strides by now. --- */

typedef struct {
    const gs_folding *folding;
    const gs_array *target;
    gs_lines lines; /* of the target */
    bool exclusive;
    uint64_t first; /* the constant that an exclusive scan starts with */
} gs_scan_pass;

gs_status gs_scan_on_cpu(const gs_scan_pass *pass, gs_call *call);
gs_status gs_scan_on_opencl(const gs_scan_pass *pass, gs_call *call);

#endif
