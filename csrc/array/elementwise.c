/* Plans an elementwise operation, prepares its inputs, and runs it with gs_map_run. */
#include "array/elementwise.h"

#include <math.h>

#include "array/reduce.h"
#include "array/transfer.h"
#include "array/view.h"

typedef struct {
    gs_signature signature;
    gs_device *device;
    gs_shape shape;
    gs_map map;
    gs_array inputs[GS_MAX_INPUTS]; /* on the device; the storage is NULL for a constant */
} plan;

static gs_status make_plan(plan *p, gs_operation operation, const gs_operand *operands,
                           gs_dtype dtype, const gs_array *target, gs_call *call) {
    p->device = target ? gs_array_device(target) : NULL;
    p->shape.dimensions = 0;
    for (int k = 0; k < GS_MAX_INPUTS; k++)
        p->inputs[k].storage = NULL;
    GS_TRY(gs_find_signature(operation, operands, dtype, &p->signature, call));
    for (int k = 0; k < gs_operations[operation].inputs; k++) {
        GS_TRY(gs_shape_broadcast(&p->shape, gs_operand_shape(&operands[k]), call));
        if (operands[k].array)
            GS_TRY(gs_common_device(&p->device, gs_array_device(operands[k].array), call));
    }
    if (!p->device)
        return GS_FAIL(call, GS_ERROR_TYPE, "no operand is an Array");
    /* A device without float64 computes in float32 if the requested result is float32 or
     * float16. */
    if (!p->device->has_float64 && p->signature.inputs == GS_FLOAT64 && dtype <= GS_FLOAT32)
        p->signature.inputs = GS_FLOAT32;
    p->map = (gs_map){.operation = p->signature.operation, .dtype = p->signature.inputs};
    return gs_check_dtype(p->device, p->signature.inputs, call);
}

static bool is_logical(gs_operation operation) {
    return operation == GS_OP_logical_and || operation == GS_OP_logical_or ||
           operation == GS_OP_logical_xor;
}

static gs_status prepare_input(plan *p, int k, const gs_operand *operand, gs_call *call) {
    bool is_condition = k == 0 && gs_operations[p->map.operation].typing == GS_SELECTS;
    gs_dtype operand_dtype = gs_operand_dtype(operand),
             dtype = is_condition ? GS_BOOL : p->map.dtype;
    if (gs_operand_is_constant(operand)) {
        double value = gs_operand_value(operand);
        bool is_boolean = is_condition || is_logical(p->map.operation);
        /* `value` replaces the operand if it is read as a bool, or if it exceeds int64 and so is
         * compared as an infinity. */
        value = is_boolean ? value != 0 : value * INFINITY;
        bool is_replaced = is_boolean || (operand->exceeds_int64 && p->signature.compares_integers);
        p->map.constants[k] =
            gs_constant(is_replaced ? gs_packed_run(&value, GS_FLOAT64) : gs_operand_run(operand),
                        p->map.dtype);
        return GS_OK;
    }
    /* An operand that must be copied to the device is sent in the narrower of `operand_dtype` and
     * `dtype`. */
    bool keeps_dtype =
        gs_is_stored(operand_dtype) && gs_dtypes[operand_dtype].size < gs_dtypes[dtype].size;
    gs_array *input = &p->inputs[k];
    GS_TRY(
        gs_operand_to_device(input, operand, p->device, keeps_dtype ? operand_dtype : dtype, call));
    p->map.arrays[1 + k] = input;
    return is_condition && input->dtype != GS_BOOL
               ? gs_array_replace_with_copy(input, GS_BOOL, call)
               : GS_OK;
}

/* Like NumPy, refuse negative integer exponents, whose powers are not integers. */
static gs_status check_exponents(const plan *p, gs_call *call) {
    if (p->map.operation != GS_OP_power || gs_is_float(p->map.dtype) ||
        gs_shape_size(&p->shape) == 0)
        return GS_OK;
    int64_t min_exponent = (int64_t)p->map.constants[1];
    if (p->map.arrays[2]) {
        gs_array minimum;
        GS_TRY(gs_reduce(&minimum, p->map.arrays[2],
                         &(gs_reduction){GS_MIN, ~(gs_axes)0, .dtype = GS_INT64}, call));
        gs_status status = gs_array_download(&minimum, &min_exponent, call);
        gs_array_release(&minimum);
        GS_TRY(status);
    }
    return min_exponent >= 0
               ? GS_OK
               : GS_FAIL(call, GS_ERROR_VALUE,
                         "integers cannot be raised to a negative integer power, such as "
                         "%lld; make either a float",
                         (long long)min_exponent);
}

static gs_status prepare_inputs(plan *p, const gs_operand *operands, gs_call *call) {
    for (int k = 0; k < gs_operations[p->map.operation].inputs; k++)
        GS_TRY(prepare_input(p, k, &operands[k], call));
    return check_exponents(p, call);
}

static gs_status run_into(plan *p, const gs_array *target, gs_call *call) {
    for (int k = 0; k < GS_MAX_INPUTS; k++) {
        gs_array *input = &p->inputs[k];
        if (!input->storage)
            continue;
        if (gs_views_may_overlap(input, target) && !gs_views_are_identical(input, target))
            GS_TRY(gs_array_replace_with_copy(input, input->dtype, call));
        gs_view_broadcast(input, &target->shape);
    }
    p->map.arrays[0] = target;
    return gs_map_run(&p->map, call);
}

static gs_status run_into_new(plan *p, gs_array *result, gs_call *call) {
    gs_axis_order order;
    bool has_order = false;
    for (int k = 0; k < GS_MAX_INPUTS && !has_order; k++) {
        has_order = p->inputs[k].storage && gs_shapes_equal(&p->inputs[k].shape, &p->shape);
        if (has_order)
            gs_view_axis_order(&p->inputs[k], &order);
    }
    GS_TRY(gs_array_create(result, p->device, p->signature.result, &p->shape,
                           has_order ? &order : NULL, call));
    return gs_array_release_on_failure(result, run_into(p, result, call));
}

static gs_status finish(plan *p, gs_status status) {
    for (int k = 0; k < GS_MAX_INPUTS; k++)
        gs_array_release(&p->inputs[k]);
    return status;
}

gs_status gs_apply(gs_array *result, gs_operation operation, const gs_operand *operands,
                   gs_dtype dtype, gs_call *call) {
    plan p;
    result->storage = NULL;
    GS_TRY(make_plan(&p, operation, operands, dtype, NULL, call));
    gs_status status = prepare_inputs(&p, operands, call);
    return finish(&p, status == GS_OK ? run_into_new(&p, result, call) : status);
}

static gs_status check_target(const plan *p, const gs_array *target, gs_call *call) {
    GS_TRY(gs_array_check_writable(target, call));
    if (!gs_can_cast(p->signature.result, target->dtype))
        return GS_FAIL(
            call, GS_ERROR_TYPE,
            "a result of %s cannot be stored in an Array of %s; convert either with astype()",
            gs_dtypes[p->signature.result].name, gs_dtypes[target->dtype].name);
    gs_shape broadcast = target->shape;
    if (gs_shape_broadcast(&broadcast, &p->shape, call) == GS_OK &&
        gs_shapes_equal(&broadcast, &target->shape))
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE,
                   "a result of shape %s cannot be stored in an Array of shape %s",
                   gs_shape_describe(&p->shape).text, gs_shape_describe(&target->shape).text);
}

/* Computes the result in a new array, and then assigns it. This is for a target on another device,
 * and for a result that must be rounded to its own type before it is converted to the target's. */
static gs_status run_then_assign(plan *p, const gs_array *target, gs_call *call) {
    gs_array result;
    GS_TRY(run_into_new(p, &result, call));
    gs_status status = gs_array_assign(target, &(gs_operand){.array = &result}, call);
    gs_array_release(&result);
    return status;
}

gs_status gs_apply_into(const gs_array *target, gs_operation operation, const gs_operand *operands,
                        gs_dtype dtype, gs_call *call) {
    plan p;
    GS_TRY(make_plan(&p, operation, operands, dtype, target, call));
    GS_TRY(check_target(&p, target, call));
    gs_dtype result = p.signature.result;
    bool is_direct = p.device == gs_array_device(target) &&
                     (result == target->dtype || (result == gs_compute_dtype(p.map.dtype)));
    gs_status status = prepare_inputs(&p, operands, call);
    return finish(&p, status == GS_OK ? (is_direct ? run_into : run_then_assign)(&p, target, call)
                                      : status);
}
