#include "array/lines.h"

#include "array/map.h"
#include "array/operand.h"
#include "array/view.h"

#define DESCRIBE(statistic, name, fold, gives) {name, fold, gives},
const gs_statistic_info gs_statistics[GS_STATISTIC_COUNT] = {GS_STATISTICS(DESCRIBE)};

static gs_dtype natural_result(gs_gives gives, gs_dtype dtype) {
    if (gives == GS_GIVES_COUNT || gives == GS_GIVES_TRUTH)
        return gives == GS_GIVES_COUNT ? GS_INT64 : GS_BOOL;
    if (gives == GS_GIVES_SAME || gs_is_float(dtype))
        return dtype;
    return gives == GS_GIVES_TOTAL ? GS_INT64 : GS_FLOAT64;
}

/* As in NumPy, elements are converted first where the result is of a lower kind. */
static gs_status settle_types(gs_folding *folding, const gs_statistic_info *statistic,
                              gs_dtype dtype, gs_call *call) {
    gs_array *source = &folding->source;
    gs_dtype result =
        dtype == GS_NO_DTYPE ? natural_result(statistic->gives, source->dtype) : dtype;
    if (statistic->gives == GS_GIVES_REAL && !gs_is_float(result))
        return GS_FAIL(call, GS_ERROR_TYPE,
                       "dtype must be 'half', 'single' or 'double' here, not %s",
                       gs_dtypes[result].name);
    GS_TRY(gs_check_dtype(gs_array_device(source), result, call));
    bool gives_number = statistic->gives != GS_GIVES_COUNT && statistic->gives != GS_GIVES_TRUTH;
    if (gives_number && !gs_can_cast(source->dtype, result))
        GS_TRY(gs_array_detach(source, result, call));
    gs_dtype widest = source->dtype;
    if (gives_number && gs_is_float(result))
        widest = gs_is_float(widest) || gs_array_device(source)->has_float64
                     ? gs_promote(widest, result)
                     : result;
    folding->result = result;
    folding->compute = gs_compute_dtype(widest);
    return GS_OK;
}

/* In the order of memory, the axes must fall into kept ones, folded ones and kept ones again, and
 * each of the three must step as one axis. */
static bool find_lines(gs_folding *folding, gs_axes axes) {
    const gs_array *source = &folding->source;
    size_t extent[3] = {1, 1, 1};
    ptrdiff_t stride[3] = {0, 0, 0};
    bool is_empty = gs_array_size(source) == 0;
    for (int i = 0, group = 0; i < source->shape.dimensions; i++) {
        int axis = folding->order.axis[i];
        size_t own = source->shape.extent[axis];
        if (own == 1)
            continue;
        if (gs_has_axis(axes, axis) && group == 2)
            return false;
        group = gs_has_axis(axes, axis) ? 1 : group == 0 || is_empty ? 0 : 2;
        if (!is_empty && extent[group] > 1 &&
            stride[group] != source->stride[axis] * (ptrdiff_t)own)
            return false;
        extent[group] *= own;
        stride[group] = is_empty ? 0 : source->stride[axis];
    }
    folding->lines = (gs_lines){extent[0], extent[1], extent[2], is_empty ? 0 : source->offset,
                                stride[0], stride[1], stride[2]};
    return true;
}

/* Copies the source with its folded axes together, at the end that keeps the fastest axis last. */
static gs_status regroup(gs_folding *folding, gs_axes axes, gs_call *call) {
    gs_array source = folding->source;
    const gs_order given = folding->order;
    int dimensions = source.shape.dimensions, fastest = dimensions - 1, placed = 0;
    while (fastest > 0 && source.shape.extent[given.axis[fastest]] == 1)
        fastest--;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < dimensions; i++)
            if ((gs_has_axis(axes, given.axis[i]) == gs_has_axis(axes, given.axis[fastest])) ==
                pass)
                folding->order.axis[placed++] = given.axis[i];
    gs_status status = gs_array_create(&folding->source, gs_array_device(&source), source.dtype,
                                       &source.shape, &folding->order, call);
    if (status == GS_OK)
        status = gs_map_copy(&folding->source, &source, call);
    gs_array_release(&source);
    if (status == GS_OK)
        find_lines(folding, axes);
    return status;
}

gs_status gs_folding_begin(gs_folding *folding, const gs_array *source, gs_axes axes,
                           gs_statistic statistic, gs_dtype dtype, bool skip_nan, gs_call *call) {
    gs_array_retain(&folding->source, source);
    gs_status status = settle_types(folding, &gs_statistics[statistic], dtype, call);
    GS_TRY(gs_array_settle(&folding->source, status));
    folding->fold = gs_statistics[statistic].fold;
    folding->skip_nan = skip_nan && gs_is_float(folding->source.dtype);
    gs_view_order(&folding->source, &folding->order);
    return find_lines(folding, axes)
               ? GS_OK
               : gs_array_settle(&folding->source, regroup(folding, axes, call));
}
