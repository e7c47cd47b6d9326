/* Prepares a scan, and runs it on a back end. */
#include "array/scan.h"

#include <math.h>

#include "array/map.h"

/* The identity element of the fold. For an integer type, an infinity saturates to the type's
 * limit. */
static uint64_t identity(const gs_fold_plan *fold_plan) {
    double value = fold_plan->fold == GS_FOLD_SUM       ? 0
                   : fold_plan->fold == GS_FOLD_PRODUCT ? 1
                                                        : -INFINITY;
    if (fold_plan->fold == GS_FOLD_MIN)
        value = INFINITY;
    if (fold_plan->result == GS_BOOL)
        value = value > 0;
    gs_dtype dtype = gs_is_float(fold_plan->result) ? fold_plan->compute : fold_plan->result;
    return gs_constant(gs_packed_run(&value, GS_FLOAT64), dtype);
}

/* Reverses each line. The outer index is reversed too, so that lines that follow one another in
 * memory still do, backwards. */
static void reverse(gs_lines *lines) {
    lines->offset += (int64_t)(lines->length - 1) * lines->stride +
                     (int64_t)(lines->outer - 1) * lines->outer_stride;
    lines->stride = -lines->stride;
    lines->outer_stride = -lines->outer_stride;
}

static gs_status run_pass(gs_array *result, gs_fold_plan *fold_plan, const gs_scan_options *options,
                          gs_call *call) {
    gs_device *device = gs_array_device(&fold_plan->source);
    GS_TRY(gs_array_create(result, device, fold_plan->result, &fold_plan->source.shape,
                           &fold_plan->order, call));
    if (gs_array_size(result) == 0)
        return GS_OK;
    /* A scan needs no compensated summation, because each running sum is rounded to the result's
     * type anyway. */
    if (fold_plan->fold == GS_FOLD_COMPENSATED_SUM)
        fold_plan->fold = GS_FOLD_SUM;
    size_t length = fold_plan->lines.length, inner = fold_plan->lines.inner;
    gs_scan_pass pass = {
        fold_plan,
        result,
        {fold_plan->lines.outer, length, inner, 0, (int64_t)(length * inner), (int64_t)inner, 1},
        options->exclusive,
        identity(fold_plan)};
    if (options->reverse) {
        reverse(&fold_plan->lines);
        reverse(&pass.lines);
    }
    return gs_array_release_on_failure(
        result, (device->opencl ? gs_scan_on_opencl : gs_scan_on_cpu)(&pass, call));
}

gs_status gs_scan(gs_array *result, const gs_array *source, const gs_scan_options *options,
                  gs_call *call) {
    result->storage = NULL;
    gs_fold_plan fold_plan;
    GS_TRY(gs_fold_plan_init(&fold_plan, source, (gs_axes)1 << options->axis, options->statistic,
                             options->dtype, options->skip_nan, call));
    gs_status status = run_pass(result, &fold_plan, options, call);
    gs_array_release(&fold_plan.source);
    return status;
}
