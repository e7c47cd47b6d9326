#include "array/indexed.h"

#include "array/map.h"
#include "array/scan.h"
#include "array/transfer.h"
#include "array/view.h"
#include "base/size.h"

/* The array and the positions, each spread over the shape of the elements picked. */
typedef struct {
    gs_array indexed, positions;
    gs_move move;
} plan;

/* The indexed axes alone. */
static gs_array leading_axes(const gs_array *array, int axes) {
    gs_array leading = *array;
    leading.shape.dimensions = axes;
    leading.offset = 0;
    return leading;
}

static bool can_walk(const gs_array *array, int axes) {
    gs_array leading = leading_axes(array, axes);
    gs_walk walk;
    return gs_array_size(array) == 0 || gs_walk_of(&leading, &walk);
}

static gs_status make_plan(plan *p, const gs_array *array, const gs_picking *picking,
                           gs_call *call) {
    const gs_array *positions = picking->positions;
    int own = positions->shape.dimensions,
        dimensions = own + array->shape.dimensions - picking->axes;
    if (dimensions > GS_MAX_DIMENSIONS)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "the result would have %d axes, and at most %d are possible", dimensions,
                       GS_MAX_DIMENSIONS);
    p->indexed = *array;
    p->positions = *positions;
    p->indexed.shape.dimensions = dimensions;
    for (int axis = 0, other = picking->axes; axis < dimensions; axis++) {
        int picked = axis - picking->place;
        bool is_picked = picked >= 0 && picked < own;
        p->indexed.shape.extent[axis] =
            is_picked ? positions->shape.extent[picked] : array->shape.extent[other];
        p->indexed.stride[axis] = is_picked ? 0 : array->stride[other++];
        p->positions.stride[axis] = is_picked ? positions->stride[picked] : 0;
    }
    p->positions.shape = p->indexed.shape;
    gs_array leading = leading_axes(array, picking->axes);
    p->move = (gs_move){.arrays = {[GS_INDEXED] = &p->indexed, [GS_POSITIONS] = &p->positions},
                        .job = {.position_count = gs_array_size(&leading),
                                .bytes = (uint32_t)gs_dtypes[array->dtype].size}};
    if (p->move.job.position_count > 0)
        gs_walk_of(&leading, &p->move.job.indexed);
    return GS_OK;
}

static gs_status run_plan(plan *p, const gs_array *dense, gs_call *call) {
    p->move.arrays[GS_DENSE] = dense;
    return gs_walk_arrays(p->move.arrays, NULL,
                          gs_array_device(dense)->opencl ? gs_move_on_opencl : gs_move_on_cpu,
                          &p->move, call);
}

/* A reference to the array, or a packed copy if its indexed axes are too many to walk. */
static gs_status make_walkable(gs_array *walkable, const gs_array *array, int axes, gs_call *call) {
    if (!can_walk(array, axes))
        return gs_array_pack(walkable, array, call);
    gs_array_retain(walkable, array);
    return GS_OK;
}

static gs_status gather(gs_array *result, const gs_array *source, const gs_picking *picking,
                        gs_call *call) {
    plan p;
    GS_TRY(make_plan(&p, source, picking, call));
    GS_TRY(gs_array_create(result, gs_array_device(source), source->dtype, &p.indexed.shape, NULL,
                           call));
    return gs_array_settle(result, run_plan(&p, result, call));
}

gs_status gs_take(gs_array *result, const gs_array *source, const gs_picking *picking,
                  gs_call *call) {
    result->storage = NULL;
    gs_array walkable;
    GS_TRY(make_walkable(&walkable, source, picking->axes, call));
    gs_status status = gather(result, &walkable, picking, call);
    gs_array_release(&walkable);
    return status;
}

/* The values on the target's device, of its type, and apart from it. */
static gs_status bring_values(gs_array *array, const gs_array *target, const gs_operand *values,
                              gs_call *call) {
    GS_TRY(gs_operand_check_fit(values, target->dtype, call));
    GS_TRY(gs_place_value(array, values, target, call));
    if (array->dtype != target->dtype || array->storage == target->storage)
        return gs_array_detach(array, target->dtype, call);
    return GS_OK;
}

/* The CPU writes repeated positions in order. A device has no order, and strikes them out, unless
 * they all get one value. */
static gs_status scatter(const gs_array *target, gs_picking picking, gs_array *values,
                         gs_call *call) {
    bool may_repeat = !picking.unique && gs_array_size(picking.positions) > 1;
    gs_array kept = {0}, leading = leading_axes(target, picking.axes);
    if (may_repeat && gs_array_device(target)->opencl && gs_array_size(values) > 1) {
        GS_TRY(gs_keep_last_on_opencl(&kept, picking.positions, gs_array_size(&leading), call));
        picking.positions = &kept;
    }
    plan p;
    gs_status status = make_plan(&p, target, &picking, call);
    if (status == GS_OK)
        status = gs_fit_value(values, &p.indexed.shape, call);
    p.move.job.scatters = true;
    p.move.in_order = may_repeat;
    if (status == GS_OK)
        status = gs_array_written(target, run_plan(&p, values, call));
    gs_array_release(&kept);
    return status;
}

gs_status gs_put(const gs_array *target, const gs_picking *picking, const gs_operand *values,
                 gs_call *call) {
    GS_TRY(gs_array_check_writable(target, call));
    const gs_device *device = gs_array_device(target);
    size_t count = gs_array_size(picking->positions);
    if (device->opencl && !picking->unique && count > UINT32_MAX)
        return GS_FAIL(
            call, GS_ERROR_VALUE,
            "an assignment on %s takes fewer than 2**32 integer indices at once, not %zu",
            device->spec, count);
    gs_array dense = {0}, walkable = {0}, positions = {0};
    gs_picking packed = *picking;
    packed.positions = &positions;
    gs_status status = bring_values(&dense, target, values, call);
    if (status == GS_OK)
        status = make_walkable(&walkable, target, picking->axes, call);
    if (status == GS_OK)
        status = gs_array_pack(&positions, picking->positions, call);
    if (status == GS_OK && positions.storage == target->storage)
        status = gs_array_detach(&positions, GS_INT64, call);
    if (status == GS_OK)
        status = scatter(&walkable, packed, &dense, call);
    if (status == GS_OK && walkable.storage != target->storage)
        status = gs_map_copy(target, &walkable, call);
    gs_array_release(&dense);
    gs_array_release(&walkable);
    gs_array_release(&positions);
    return status;
}

static gs_status list_positions(gs_array *positions, const gs_array *mask, gs_array *counts,
                                gs_array *sums, gs_call *call) {
    gs_device *device = gs_array_device(mask);
    size_t runs = gs_divide_up(gs_array_size(mask), device->opencl ? GS_MASK_RUN : GS_CPU_MASK_RUN);
    gs_status (*form)(const gs_array *, const gs_array *, const gs_array *, gs_call *) =
        device->opencl ? gs_find_true_on_opencl : gs_find_true_on_cpu;
    int64_t found = 0;
    if (runs > 0) {
        GS_TRY(gs_array_create(counts, device, GS_INT64, &(gs_shape){1, {runs}}, NULL, call));
        GS_TRY(form(mask, counts, NULL, call));
        GS_TRY(gs_scan(sums, counts, &(gs_scanning){GS_SUM, .dtype = GS_INT64}, call));
        gs_array last = {sums->storage, GS_INT64, .offset = (ptrdiff_t)runs - 1};
        GS_TRY(gs_array_download(&last, &found, call));
    }
    GS_TRY(
        gs_array_create(positions, device, GS_INT64, &(gs_shape){1, {(size_t)found}}, NULL, call));
    return found > 0 ? gs_array_settle(positions, form(mask, sums, positions, call)) : GS_OK;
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
