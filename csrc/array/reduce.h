/* Reductions. The order of their sums depends on the layout and the device alone. */
#ifndef GS_ARRAY_REDUCE_H
#define GS_ARRAY_REDUCE_H

#include "array/lines.h"

typedef struct {
    gs_statistic statistic;
    gs_axes axes;   /* just one for the place of an extreme */
    gs_dtype dtype; /* of the result, or GS_NO_DTYPE */
    bool keep_axes, skip_nan;
    double ddof;
} gs_reduction;

/* With `skip_nan`, the place of an extreme of nothing but NaN is -1. */
gs_status gs_reduce(gs_array *result, const gs_array *source, const gs_reduction *reduction,
                    gs_call *call);

/* --- The forms --- */

typedef struct {
    const gs_folding *folding;
    gs_statistic statistic;
    uint64_t ddof;           /* a constant */
    const gs_array *centres; /* for GS_FOLD_SQUARES: one for each line, of the compute type */
    const gs_array *target;
} gs_reduce_pass;

static inline bool gs_gives_count(gs_statistic statistic) {
    gs_gives gives = gs_statistics[statistic].gives;
    return gives == GS_GIVES_COUNT || gives == GS_GIVES_TRUTH;
}

gs_status gs_reduce_on_cpu(const gs_reduce_pass *pass, gs_call *call);
gs_status gs_reduce_on_opencl(const gs_reduce_pass *pass, gs_call *call);

#endif
