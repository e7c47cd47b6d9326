/* Plans gathers and scatters, and prepares their operands for the back ends. */
#include "array/indexed.h"

#include "array/map.h"
#include "array/scan.h"
#include "array/transfer.h"
#include "array/view.h"
#include "base/size.h"

/* The indexed array and the positions, each broadcast to the shape of the selected elements. */
typedef struct {
    gs_array indexed, positions;
    gs_move move;
} plan;

/* A view of the indexed axes only. */
static gs_array leading_axes(const gs_array *array, int axes) {
    gs_array leading = *array;
    leading.shape.dimensions = axes;
    leading.offset = 0;
    return leading;
}

static bool is_iterable(const gs_array *array, int axes) {
    gs_array leading = leading_axes(array, axes);
    gs_nditer iter;
    return gs_array_size(array) == 0 || gs_nditer_of(&leading, &iter);
}

static gs_status make_plan(plan *p, const gs_array *array, const gs_indexer *indexer,
                           gs_call *call) {
    const gs_array *positions = indexer->positions;
    int position_axes = positions->shape.dimensions,
        dimensions = position_axes + array->shape.dimensions - indexer->axes;
    if (dimensions > GS_MAX_DIMENSIONS)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "the result would have %d axes, and at most %d are possible", dimensions,
                       GS_MAX_DIMENSIONS);
    p->indexed = *array;
    p->positions = *positions;
    p->indexed.shape.dimensions = dimensions;
    for (int axis = 0, other = indexer->axes; axis < dimensions; axis++) {
        int position_axis = axis - indexer->result_axis;
        bool is_position_axis = position_axis >= 0 && position_axis < position_axes;
        p->indexed.shape.extent[axis] =
            is_position_axis ? positions->shape.extent[position_axis] : array->shape.extent[other];
        p->indexed.stride[axis] = is_position_axis ? 0 : array->stride[other++];
        p->positions.stride[axis] = is_position_axis ? positions->stride[position_axis] : 0;
    }
    p->positions.shape = p->indexed.shape;
    gs_array leading = leading_axes(array, indexer->axes);
    p->move = (gs_move){.arrays = {[GS_INDEXED] = &p->indexed, [GS_POSITIONS] = &p->positions},
                        .job = {.position_count = gs_array_size(&leading),
                                .bytes = (uint32_t)gs_dtypes[array->dtype].size}};
    if (p->move.job.position_count > 0)
        gs_nditer_of(&leading, &p->move.job.indexed);
    return GS_OK;
}

static gs_status run_plan(plan *p, const gs_array *dense, gs_call *call) {
    p->move.arrays[GS_DENSE] = dense;
    return gs_iterate_arrays(p->move.arrays, NULL,
                             gs_array_device(dense)->opencl ? gs_move_on_opencl : gs_move_on_cpu,
                             &p->move, call);
}

/* Retains the array, or makes a contiguous copy if it has more indexed axes than an iterator
 * holds. */
static gs_status make_iterable(gs_array *iterable, const gs_array *array, int axes, gs_call *call) {
    if (!is_iterable(array, axes))
        return gs_array_pack(iterable, array, call);
    gs_array_retain(iterable, array);
    return GS_OK;
}

static gs_status gather(gs_array *result, const gs_array *source, const gs_indexer *indexer,
                        gs_call *call) {
    plan p;
    GS_TRY(make_plan(&p, source, indexer, call));
    GS_TRY(gs_array_create(result, gs_array_device(source), source->dtype, &p.indexed.shape, NULL,
                           call));
    return gs_array_release_on_failure(result, run_plan(&p, result, call));
}

gs_status gs_take(gs_array *result, const gs_array *source, const gs_indexer *indexer,
                  gs_call *call) {
    result->storage = NULL;
    gs_array iterable;
    GS_TRY(make_iterable(&iterable, source, indexer->axes, call));
    gs_status status = gather(result, &iterable, indexer, call);
    gs_array_release(&iterable);
    return status;
}

/* Puts the values on the target's device, in the target's dtype, and in separate storage. */
static gs_status prepare_values(gs_array *array, const gs_array *target, const gs_operand *values,
                                gs_call *call) {
    GS_TRY(gs_operand_check_range(values, target->dtype, call));
    GS_TRY(gs_value_to_target_device(array, values, target, call));
    if (array->dtype != target->dtype || array->storage == target->storage)
        return gs_array_replace_with_copy(array, target->dtype, call);
    return GS_OK;
}

/* The CPU handles repeated positions by writing sequentially. Work-items have no order, so on
 * OpenCL the repeats are removed first, unless every position gets the same value. */
static gs_status scatter(const gs_array *target, gs_indexer indexer, gs_array *values,
                         gs_call *call) {
    bool may_repeat = !indexer.unique && gs_array_size(indexer.positions) > 1;
    gs_array deduplicated = {0}, leading = leading_axes(target, indexer.axes);
    if (may_repeat && gs_array_device(target)->opencl && gs_array_size(values) > 1) {
        GS_TRY(gs_keep_last_on_opencl(&deduplicated, indexer.positions, gs_array_size(&leading),
                                      call));
        indexer.positions = &deduplicated;
    }
    plan p;
    gs_status status = make_plan(&p, target, &indexer, call);
    if (status == GS_OK)
        status = gs_broadcast_value(values, &p.indexed.shape, call);
    p.move.job.scatters = true;
    p.move.in_order = may_repeat;
    if (status == GS_OK)
        status = gs_array_mark_written(target, run_plan(&p, values, call));
    gs_array_release(&deduplicated);
    return status;
}

gs_status gs_put(const gs_array *target, const gs_indexer *indexer, const gs_operand *values,
                 gs_call *call) {
    GS_TRY(gs_array_check_writable(target, call));
    const gs_device *device = gs_array_device(target);
    size_t count = gs_array_size(indexer->positions);
    if (device->opencl && !indexer->unique && count > UINT32_MAX)
        return GS_FAIL(
            call, GS_ERROR_VALUE,
            "an assignment on %s takes fewer than 2**32 integer indices at once, not %zu",
            device->spec, count);
    gs_array dense = {0}, iterable = {0}, positions = {0};
    gs_indexer packed = *indexer;
    packed.positions = &positions;
    gs_status status = prepare_values(&dense, target, values, call);
    if (status == GS_OK)
        status = make_iterable(&iterable, target, indexer->axes, call);
    if (status == GS_OK)
        status = gs_array_pack(&positions, indexer->positions, call);
    if (status == GS_OK && positions.storage == target->storage)
        status = gs_array_replace_with_copy(&positions, GS_INT64, call);
    if (status == GS_OK)
        status = scatter(&iterable, packed, &dense, call);
    if (status == GS_OK && iterable.storage != target->storage)
        status = gs_map_copy(target, &iterable, call);
    gs_array_release(&dense);
    gs_array_release(&iterable);
    gs_array_release(&positions);
    return status;
}

static gs_status list_positions(gs_array *positions, const gs_array *mask, gs_array *counts,
                                gs_array *sums, gs_call *call) {
    gs_device *device = gs_array_device(mask);
    size_t runs = gs_divide_up(gs_array_size(mask), device->opencl ? GS_MASK_RUN : GS_CPU_MASK_RUN);
    gs_status (*implementation)(const gs_array *, const gs_array *, const gs_array *, gs_call *) =
        device->opencl ? gs_find_true_on_opencl : gs_find_true_on_cpu;
    int64_t true_count = 0;
    if (runs > 0) {
        GS_TRY(gs_array_create(counts, device, GS_INT64, &(gs_shape){1, {runs}}, NULL, call));
        GS_TRY(implementation(mask, counts, NULL, call));
        GS_TRY(gs_scan(sums, counts, &(gs_scan_options){GS_SUM, .dtype = GS_INT64}, call));
        gs_array last = {sums->storage, GS_INT64, .offset = (ptrdiff_t)runs - 1};
        GS_TRY(gs_array_download(&last, &true_count, call));
    }
    GS_TRY(gs_array_create(positions, device, GS_INT64, &(gs_shape){1, {(size_t)true_count}}, NULL,
                           call));
    return true_count > 0
               ? gs_array_release_on_failure(positions, implementation(mask, sums, positions, call))
               : GS_OK;
}

gs_status gs_find_true(gs_array *positions, const gs_array *mask, gs_call *call) {
    positions->storage = NULL;
    gs_array packed, counts = {0}, sums = {0};
    GS_TRY(gs_array_pack(&packed, mask, call));
    gs_status status = list_positions(positions, &packed, &counts, &sums, call);
    gs_array_release(&packed);
    gs_array_release(&counts);
    gs_array_release(&sums);
    return status;
}
