/* Chooses the types of a reduction or a scan, and finds its lines. */
#include "array/lines.h"

#include "array/map.h"
#include "array/operand.h"
#include "array/view.h"

#define DESCRIBE(statistic, name, fold, result_type) {name, fold, result_type},
const gs_statistic_info gs_statistics[GS_STATISTIC_COUNT] = {GS_STATISTICS(DESCRIBE)};

static gs_dtype default_result_dtype(gs_result_type result_type, gs_dtype dtype) {
    if (result_type == GS_RESULT_INT64 || result_type == GS_RESULT_BOOL)
        return result_type == GS_RESULT_INT64 ? GS_INT64 : GS_BOOL;
    if (result_type == GS_RESULT_SAME || gs_is_float(dtype))
        return dtype;
    return result_type == GS_RESULT_SUM ? GS_INT64 : GS_FLOAT64;
}

/* As in NumPy, the elements are converted first if the result is of a lower kind, in the order
 * bool, integer, float. */
static gs_status choose_dtypes(gs_fold_plan *fold_plan, const gs_statistic_info *statistic,
                               gs_dtype dtype, gs_call *call) {
    gs_array *source = &fold_plan->source;
    gs_dtype result =
        dtype == GS_NO_DTYPE ? default_result_dtype(statistic->result_type, source->dtype) : dtype;
    if (statistic->result_type == GS_RESULT_FLOAT && !gs_is_float(result))
        return GS_FAIL(call, GS_ERROR_TYPE,
                       "dtype must be 'half', 'single' or 'double' here, not %s",
                       gs_dtypes[result].name);
    GS_TRY(gs_check_dtype(gs_array_device(source), result, call));
    bool is_numeric =
        statistic->result_type != GS_RESULT_INT64 && statistic->result_type != GS_RESULT_BOOL;
    if (is_numeric && !gs_can_cast(source->dtype, result))
        GS_TRY(gs_array_replace_with_copy(source, result, call));
    gs_dtype widest = source->dtype;
    if (is_numeric && gs_is_float(result))
        widest = gs_is_float(widest) || gs_array_device(source)->has_float64
                     ? gs_promote(widest, result)
                     : result;
    fold_plan->result = result;
    fold_plan->compute = gs_compute_dtype(widest);
    return GS_OK;
}

/* Succeeds if the axes, in memory order, form three groups: outer axes that are kept, the folded
 * axes, and inner axes that are kept. A group may be empty, and must be traversable with one
 * stride. */
static bool find_lines(gs_fold_plan *fold_plan, gs_axes axes) {
    const gs_array *source = &fold_plan->source;
    size_t extent[3] = {1, 1, 1};
    ptrdiff_t stride[3] = {0, 0, 0};
    bool is_empty = gs_array_size(source) == 0;
    for (int i = 0, group = 0; i < source->shape.dimensions; i++) {
        int axis = fold_plan->order.axis[i];
        size_t axis_extent = source->shape.extent[axis];
        if (axis_extent == 1)
            continue;
        if (gs_has_axis(axes, axis) && group == 2)
            return false;
        group = gs_has_axis(axes, axis) ? 1 : group == 0 || is_empty ? 0 : 2;
        if (!is_empty && extent[group] > 1 &&
            stride[group] != source->stride[axis] * (ptrdiff_t)axis_extent)
            return false;
        extent[group] *= axis_extent;
        stride[group] = is_empty ? 0 : source->stride[axis];
    }
    fold_plan->lines = (gs_lines){extent[0], extent[1], extent[2], is_empty ? 0 : source->offset,
                                  stride[0], stride[1], stride[2]};
    return true;
}

/* Copies the source so that its folded axes are adjacent in memory. They go first or last,
 * whichever keeps the innermost axis innermost. */
static gs_status regroup(gs_fold_plan *fold_plan, gs_axes axes, gs_call *call) {
    gs_array source = fold_plan->source;
    const gs_axis_order old_order = fold_plan->order;
    int dimensions = source.shape.dimensions, fastest = dimensions - 1, placed = 0;
    while (fastest > 0 && source.shape.extent[old_order.axis[fastest]] == 1)
        fastest--;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < dimensions; i++)
            if ((gs_has_axis(axes, old_order.axis[i]) ==
                 gs_has_axis(axes, old_order.axis[fastest])) == pass)
                fold_plan->order.axis[placed++] = old_order.axis[i];
    gs_status status = gs_array_create(&fold_plan->source, gs_array_device(&source), source.dtype,
                                       &source.shape, &fold_plan->order, call);
    if (status == GS_OK)
        status = gs_map_copy(&fold_plan->source, &source, call);
    gs_array_release(&source);
    if (status == GS_OK)
        find_lines(fold_plan, axes);
    return status;
}

gs_status gs_fold_plan_init(gs_fold_plan *fold_plan, const gs_array *source, gs_axes axes,
                            gs_statistic statistic, gs_dtype dtype, bool skip_nan, gs_call *call) {
    gs_array_retain(&fold_plan->source, source);
    gs_status status = choose_dtypes(fold_plan, &gs_statistics[statistic], dtype, call);
    GS_TRY(gs_array_release_on_failure(&fold_plan->source, status));
    fold_plan->fold = gs_statistics[statistic].fold;
    fold_plan->skip_nan = skip_nan && gs_is_float(fold_plan->source.dtype);
    gs_view_axis_order(&fold_plan->source, &fold_plan->order);
    return find_lines(fold_plan, axes)
               ? GS_OK
               : gs_array_release_on_failure(&fold_plan->source, regroup(fold_plan, axes, call));
}
