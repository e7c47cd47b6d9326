/* Views an array as a set of lines, which is the first step of a reduction or a scan. A line is a
 * 1-D slice along the axes that are reduced or scanned; see gs_lines in kernels/array/jobs.h. To
 * fold a line is to combine its elements into a state, such as a sum and a count; see
 * kernels/math/folds.h. */
#ifndef GS_ARRAY_LINES_H
#define GS_ARRAY_LINES_H

#include "array/array.h"
#include "kernels/array/jobs.h"
#include "kernels/math/statistics.h"

typedef struct {
    const char *name;
    gs_fold fold;
    gs_result_type result_type;
} gs_statistic_info;

extern const gs_statistic_info gs_statistics[GS_STATISTIC_COUNT];

typedef struct {
    gs_fold fold;
    bool skip_nan;
    gs_dtype compute, result;
    gs_array source;
    gs_lines lines;
    /* The memory layout for the result. In this layout a reduction has the value of line n at
     * offset n, and a scan has its lines in the source's order, with no gaps in memory. */
    gs_axis_order order;
} gs_fold_plan;

/* Chooses the compute and result types, and finds the lines along `axes`. `dtype` is the result's
 * type, or GS_NO_DTYPE to infer it. The source is read in place if its strides allow, and is
 * otherwise copied. Release `fold_plan->source` afterwards. */
gs_status gs_fold_plan_init(gs_fold_plan *fold_plan, const gs_array *source, gs_axes axes,
                            gs_statistic statistic, gs_dtype dtype, bool skip_nan, gs_call *call);

static inline size_t gs_line_count(const gs_lines *lines) {
    return lines->outer * lines->inner;
}

static inline uint64_t gs_fold_traits(const gs_fold_plan *fold_plan, gs_dtype target) {
    return GS_TRAIT(fold_plan->fold, GS_TRAIT_FOLD) |
           GS_TRAIT(fold_plan->skip_nan, GS_TRAIT_SKIP_NAN) |
           GS_TRAIT(fold_plan->source.dtype, GS_TRAIT_SOURCE) | GS_TRAIT(target, GS_TRAIT_TARGET);
}

#endif
