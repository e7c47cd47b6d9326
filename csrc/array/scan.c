#include "array/scan.h"

#include <math.h>

#include "array/map.h"

/* What the fold gives for no elements. Integers saturate to their own range. */
static uint64_t identity(const gs_folding *folding) {
    double value = folding->fold == GS_FOLD_SUM       ? 0
                   : folding->fold == GS_FOLD_PRODUCT ? 1
                                                      : -INFINITY;
    if (folding->fold == GS_FOLD_MIN)
        value = INFINITY;
    if (folding->result == GS_BOOL)
        value = value > 0;
    gs_dtype dtype = gs_is_float(folding->result) ? folding->compute : folding->result;
    return gs_constant(gs_packed_run(&value, GS_FLOAT64), dtype);
}

/* The outer lines turn round too, so that packed ones still follow one another. */
static void reverse(gs_lines *lines) {
    lines->offset += (int64_t)(lines->length - 1) * lines->stride +
                     (int64_t)(lines->outer - 1) * lines->outer_stride;
    lines->stride = -lines->stride;
    lines->outer_stride = -lines->outer_stride;
}

static gs_status run_pass(gs_array *result, gs_folding *folding, const gs_scanning *scanning,
                          gs_call *call) {
    gs_device *device = gs_array_device(&folding->source);
    GS_TRY(gs_array_create(result, device, folding->result, &folding->source.shape, &folding->order,
                           call));
    if (gs_array_size(result) == 0)
        return GS_OK;
    /* Each running sum is rounded to the result's type anyway. */
    if (folding->fold == GS_FOLD_FINE_SUM)
        folding->fold = GS_FOLD_SUM;
    size_t length = folding->lines.length, inner = folding->lines.inner;
    gs_scan_pass pass = {
        folding,
        result,
        {folding->lines.outer, length, inner, 0, (int64_t)(length * inner), (int64_t)inner, 1},
        scanning->exclusive,
        identity(folding)};
    if (scanning->reverse) {
        reverse(&folding->lines);
        reverse(&pass.lines);
    }
    return gs_array_settle(result,
                           (device->opencl ? gs_scan_on_opencl : gs_scan_on_cpu)(&pass, call));
}

gs_status gs_scan(gs_array *result, const gs_array *source, const gs_scanning *scanning,
                  gs_call *call) {
    result->storage = NULL;
    gs_folding folding;
    GS_TRY(gs_folding_begin(&folding, source, (gs_axes)1 << scanning->axis, scanning->statistic,
                            scanning->dtype, scanning->skip_nan, call));
    gs_status status = run_pass(result, &folding, scanning, call);
    gs_array_release(&folding.source);
    return status;
}
