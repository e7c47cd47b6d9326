/* Elementwise operations with NumPy's semantics: type promotion, broadcasting, and moving the
 * operands to one device. */
#ifndef GS_ARRAY_ELEMENTWISE_H
#define GS_ARRAY_ELEMENTWISE_H

#include "array/promotion.h"

/* Applies an operation, and creates `result`. `dtype` is the result's type, or GS_NO_DTYPE to infer
 * it. At least one operand must be an array. The result has the memory layout of the first operand
 * whose shape equals the result's. */
gs_status gs_apply(gs_array *result, gs_operation operation, const gs_operand *operands,
                   gs_dtype dtype, gs_call *call);

/* Like gs_apply, but writes to `target`, which may overlap the operands. */
gs_status gs_apply_into(const gs_array *target, gs_operation operation, const gs_operand *operands,
                        gs_dtype dtype, gs_call *call);

#endif
