/* Evaluates an elementwise operation of operations.h on one element. If the operation is known at
 * compile time, the switch reduces to its formula. */
#ifndef GS_MATH_EVALUATE_H
#define GS_MATH_EVALUATE_H

#include "kernels/math/operations.h"
#include "kernels/math/ufuncs.h"

#if GS_INTEGER
#define GS_FORMULA(floats, integers) (integers)
#else
#define GS_FORMULA(floats, integers) (floats)
#endif

#define GS_OPERATION_CASE(name, inputs, typing, floats, integers, text)                            \
    case GS_OP_##name:                                                                             \
        return (number)GS_FORMULA(floats, integers);

GS_INLINE number gs_evaluate(gs_operation operation, number x, number y, number z, number w) {
    (void)w;
    switch (operation) {
        GS_OPERATIONS(GS_OPERATION_CASE) /* NOLINT(bugprone-branch-clone) */
    default:
        return 0;
    }
}

#endif
