/* The types of an elementwise operation, by NumPy 2's rules. */
#ifndef GS_ARRAY_PROMOTION_H
#define GS_ARRAY_PROMOTION_H

#include "array/map.h"
#include "array/operand.h"

typedef struct {
    gs_operation operation; /* the one asked for, or one that stands in for it */
    gs_dtype inputs, result;
    bool compares_integers; /* a huge one is then infinite, and so beyond every element */
} gs_signature;

/* `dtype` is the result's type, or GS_NO_DTYPE. Floating inputs that are wider than it are not
 * rounded first. */
gs_status gs_find_signature(gs_operation operation, const gs_operand *operands, gs_dtype dtype,
                            gs_signature *signature, gs_call *call);

#endif
