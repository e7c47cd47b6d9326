/* Checks a reduction, and runs its one or two passes over the source on a back end. */
#include "array/reduce.h"

#include "array/map.h"
#include "array/view.h"

static gs_status run_pass(gs_array *target, gs_dtype dtype, const gs_shape *shape,
                          gs_reduce_pass pass, gs_call *call) {
    gs_device *device = gs_array_device(&pass.fold_plan->source);
    GS_TRY(gs_array_create(target, device, dtype, shape, &pass.fold_plan->order, call));
    if (gs_shape_size(shape) == 0)
        return GS_OK;
    pass.target = target;
    return gs_array_release_on_failure(
        target, (device->opencl ? gs_reduce_on_opencl : gs_reduce_on_cpu)(&pass, call));
}

/* A variance takes two passes, the first for the mean, so that a large mean causes no
 * cancellation. */
static gs_status run_passes(gs_array *result, gs_fold_plan *fold_plan,
                            const gs_reduction *reduction, gs_call *call) {
    gs_shape shape = fold_plan->source.shape;
    for (int axis = 0; axis < shape.dimensions; axis++)
        if (gs_has_axis(reduction->axes, axis))
            shape.extent[axis] = 1;
    gs_reduce_pass pass = {.fold_plan = fold_plan, .statistic = GS_MEAN};
    gs_array centres;
    centres.storage = NULL;
    if (fold_plan->fold == GS_FOLD_VARIANCE) {
        fold_plan->fold = gs_statistics[GS_MEAN].fold;
        GS_TRY(run_pass(&centres, fold_plan->compute, &shape, pass, call));
        fold_plan->fold = GS_FOLD_VARIANCE;
        pass.centres = &centres;
        pass.ddof = gs_constant(gs_packed_run(&reduction->ddof, GS_FLOAT64), fold_plan->compute);
    }
    pass.statistic = reduction->statistic;
    gs_status status = run_pass(result, fold_plan->result, &shape, pass, call);
    gs_array_release(&centres);
    return status;
}

static gs_status check_not_empty(const gs_array *source, const gs_reduction *reduction,
                                 gs_call *call) {
    const gs_statistic_info *statistic = &gs_statistics[reduction->statistic];
    bool needs_element = statistic->result_type == GS_RESULT_SAME ||
                         statistic->fold == GS_FOLD_ARGMAX || statistic->fold == GS_FOLD_ARGMIN;
    for (int axis = 0; needs_element && axis < source->shape.dimensions; axis++)
        if (gs_has_axis(reduction->axes, axis) && source->shape.extent[axis] == 0)
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "%s needs at least one element, but axis %d of shape %s is empty",
                           statistic->name, axis, gs_shape_describe(&source->shape).text);
    return GS_OK;
}

gs_status gs_reduce(gs_array *result, const gs_array *source, const gs_reduction *reduction,
                    gs_call *call) {
    result->storage = NULL;
    GS_TRY(check_not_empty(source, reduction, call));
    gs_fold_plan fold_plan;
    GS_TRY(gs_fold_plan_init(&fold_plan, source, reduction->axes, reduction->statistic,
                             reduction->dtype, reduction->skip_nan, call));
    gs_status status = run_passes(result, &fold_plan, reduction, call);
    gs_array_release(&fold_plan.source);
    if (status == GS_OK && !reduction->keep_axes)
        gs_view_drop_axes(result, reduction->axes);
    return status;
}
