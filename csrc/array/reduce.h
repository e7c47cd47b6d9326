/* Reductions. The order of summation depends only on the source's shape, strides and offset, and on
 * the device. */
#ifndef GS_ARRAY_REDUCE_H
#define GS_ARRAY_REDUCE_H

#include "array/lines.h"

typedef struct {
    gs_statistic statistic;
    gs_axes axes;   /* must be a single axis for argmax and argmin */
    gs_dtype dtype; /* of the result, or GS_NO_DTYPE */
    bool keep_axes, skip_nan;
    double ddof;
} gs_reduction;

/* With `skip_nan`, the argmax or argmin of a line that is all NaN is -1. */
gs_status gs_reduce(gs_array *result, const gs_array *source, const gs_reduction *reduction,
                    gs_call *call);

/* --- Implemented by each back end --- */

/* One pass over the source, which writes a statistic of each line to `target`. */
typedef struct {
    const gs_fold_plan *fold_plan;
    gs_statistic statistic;
    uint64_t ddof;           /* encoded by gs_constant */
    const gs_array *centres; /* for GS_FOLD_VARIANCE: the mean of each line, in the compute type */
    const gs_array *target;
} gs_reduce_pass;

static inline bool gs_is_count_or_bool(gs_statistic statistic) {
    gs_result_type result_type = gs_statistics[statistic].result_type;
    return result_type == GS_RESULT_INT64 || result_type == GS_RESULT_BOOL;
}

gs_status gs_reduce_on_cpu(const gs_reduce_pass *pass, gs_call *call);
gs_status gs_reduce_on_opencl(const gs_reduce_pass *pass, gs_call *call);

#endif
