/* Elementwise operations as users ask for them: with promotion, broadcasting and placement. */
#ifndef GS_ARRAY_ELEMENTWISE_H
#define GS_ARRAY_ELEMENTWISE_H

#include "array/promotion.h"

/* `dtype` is the result's type, or GS_NO_DTYPE. At least one operand is an array. The result lies
 * in memory as the first operand of its shape does. */
gs_status gs_apply(gs_array *result, gs_operation operation, const gs_operand *operands,
                   gs_dtype dtype, gs_call *call);

/* The same, into a target that may overlap the operands. */
gs_status gs_apply_into(const gs_array *target, gs_operation operation, const gs_operand *operands,
                        gs_dtype dtype, gs_call *call);

#endif
