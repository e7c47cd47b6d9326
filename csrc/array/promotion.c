/* Finds the signature of an elementwise operation from its operands. */
#include "array/promotion.h"

#include <math.h>

static const char *public_name(const gs_operation_info *operation) {
    return operation->name + (operation->name[0] == '_');
}

static gs_dtype promote_either(gs_dtype so_far, gs_dtype next) {
    return so_far == GS_NO_DTYPE ? next : gs_promote(so_far, next);
}

static gs_dtype promote_operands(const gs_operand *operands, int count) {
    gs_dtype strong = GS_NO_DTYPE, weak = GS_NO_DTYPE;
    for (int k = 0; k < count; k++) {
        gs_dtype *promoted = operands[k].is_weak ? &weak : &strong;
        *promoted = promote_either(*promoted, gs_operand_dtype(&operands[k]));
    }
    return strong == GS_NO_DTYPE ? weak
           : weak == GS_NO_DTYPE ? strong
                                 : gs_promote_weak(strong, weak);
}

/* Widens the requested dtype for the operands that are not Python scalars. A floating dtype is
 * promoted with the floating operands, and any other with the rest, where uint64 counts as int64.
 * An integer operand also widens float16 to float32. */
static gs_dtype widen_for(gs_dtype dtype, const gs_operand *operands, int count) {
    for (int k = 0; k < count; k++) {
        gs_dtype operand_dtype = gs_operand_dtype(&operands[k]);
        if (!operands[k].is_weak && gs_is_float(operand_dtype) == gs_is_float(dtype))
            dtype = gs_promote(dtype, gs_is_float(operand_dtype) || operand_dtype != GS_UINT64
                                          ? operand_dtype
                                          : GS_INT64);
        else if (!operands[k].is_weak && dtype == GS_FLOAT16 && operand_dtype != GS_BOOL)
            dtype = GS_FLOAT32; /* an integer may overflow float16 */
    }
    return dtype;
}

static gs_dtype input_dtype(gs_typing typing, gs_dtype promoted) {
    if (typing == GS_FLOATING)
        return gs_promote(promoted, GS_FLOAT16);
    if (typing == GS_DIVIDES && !gs_is_float(promoted))
        return GS_FLOAT64;
    bool needs_integers = typing == GS_BOOL_TO_INT || typing == GS_SHIFTS;
    return needs_integers && promoted == GS_BOOL ? GS_INT32 : gs_stored_dtype(promoted);
}

static gs_status check_kind(const gs_operation_info *operation, gs_dtype dtype, gs_call *call) {
    if (operation->typing == GS_NO_BOOL && dtype == GS_BOOL)
        return GS_FAIL(call, GS_ERROR_TYPE,
                       "%s does not take bool; use ~ or ^, or convert with astype()",
                       public_name(operation));
    if ((operation->typing == GS_BITWISE || operation->typing == GS_SHIFTS) && gs_is_float(dtype))
        return GS_FAIL(call, GS_ERROR_TYPE, "%s takes integers or bool, not %s",
                       public_name(operation), gs_dtypes[dtype].name);
    return GS_OK;
}

/* A comparison with a Python integer must be right however large the integer is. */
static gs_dtype widen_for_comparison(gs_dtype dtype, const gs_operand *operands, int count) {
    for (int k = 0; k < count && !gs_is_float(dtype); k++)
        if (operands[k].is_weak && fabs(gs_operand_value(&operands[k])) > INT32_MAX)
            dtype = operands[k].exceeds_int64 ? GS_FLOAT32 : GS_INT64;
    return dtype;
}

/* As in NumPy, ~x on bool becomes logical_not, and the powers 2, 0.5 and -1 become square, sqrt and
 * reciprocal, which can be more accurate than pow. */
static gs_operation equivalent_operation(gs_operation operation, const gs_operand *operands,
                                         gs_dtype inputs) {
    if (operation == GS_OP_invert && inputs == GS_BOOL)
        return GS_OP_logical_not;
    if (operation != GS_OP_power || !gs_is_float(inputs) || !gs_operand_is_constant(&operands[1]))
        return operation;
    double exponent = gs_operand_value(&operands[1]);
    return exponent == 2     ? GS_OP_square
           : exponent == 0.5 ? GS_OP_sqrt
           : exponent == -1  ? GS_OP_reciprocal
                             : operation;
}

gs_status gs_find_signature(gs_operation operation, const gs_operand *operands, gs_dtype dtype,
                            gs_signature *signature, gs_call *call) {
    const gs_operation_info *info = &gs_operations[operation];
    int skipped = info->typing == GS_SELECTS, count = info->inputs - skipped;
    const gs_operand *typed = operands + skipped;
    gs_dtype inputs = input_dtype(info->typing, promote_operands(typed, count));
    gs_dtype default_result = info->typing == GS_PREDICATE ? GS_BOOL : inputs;
    if (dtype != GS_NO_DTYPE && !gs_can_cast(default_result, dtype))
        return GS_FAIL(call, GS_ERROR_TYPE,
                       "%s gives %s here, so dtype cannot be %s; convert the result with astype()",
                       public_name(info), gs_dtypes[default_result].name, gs_dtypes[dtype].name);
    bool compares_integers = info->typing == GS_PREDICATE && !gs_is_float(inputs);
    if (compares_integers)
        inputs = widen_for_comparison(inputs, typed, count);
    else if (dtype != GS_NO_DTYPE && info->typing != GS_PREDICATE)
        inputs = widen_for(dtype, typed, count);
    GS_TRY(check_kind(info, inputs, call));
    for (int k = 0; k < count; k++)
        GS_TRY(gs_operand_check_range(&typed[k], inputs, call));
    *signature = (gs_signature){equivalent_operation(operation, operands, inputs), inputs,
                                dtype == GS_NO_DTYPE ? default_result : dtype, compares_integers};
    return GS_OK;
}
