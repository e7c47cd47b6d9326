/* The input and result types of an elementwise operation, by NumPy 2's promotion rules. */
#ifndef GS_ARRAY_PROMOTION_H
#define GS_ARRAY_PROMOTION_H

#include "array/map.h"
#include "array/operand.h"

typedef struct {
    gs_operation operation; /* the requested operation, or an equivalent one */
    gs_dtype inputs, result;
    bool compares_integers; /* if so, a scalar that exceeds int64 is treated as infinite */
} gs_signature;

/* `dtype` is the result's type, or GS_NO_DTYPE to infer it. Floating inputs that are wider than
 * `dtype` are not rounded before the operation. */
gs_status gs_find_signature(gs_operation operation, const gs_operand *operands, gs_dtype dtype,
                            gs_signature *signature, gs_call *call);

#endif
