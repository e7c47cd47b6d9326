/* The elementwise operations. The OpenCL kernel, the CPU's loops, the type rules and the Python
 * functions are all generated from this table.
 *
 * ENTRY(name, inputs, typing, formula for floats, formula for integers, docstring's summary)
 *
 * A formula is an expression in the inputs x, y, z and w, each a `number` (number.h). The longer
 * formulas are functions in ufuncs.h. A formula that the typing never selects is written as 0.
 * Names that start with an underscore are not public. csrc/python/elementwise_docs.h has the rest
 * of each docstring. */
#ifndef GS_MATH_OPERATIONS_H
#define GS_MATH_OPERATIONS_H

#define GS_MAX_INPUTS 4

/* How the result's type follows from the inputs' promoted type. */
typedef enum {
    GS_SAME_TYPE,   /* the same */
    GS_NO_BOOL,     /* the same, but bool is refused */
    GS_BOOL_TO_INT, /* the same, but bool becomes an integer */
    GS_FLOATING,    /* the narrowest float that holds it */
    GS_DIVIDES,     /* the same if floating, else float64 */
    GS_PREDICATE,   /* bool */
    GS_BITWISE,     /* the same, but floats are refused */
    GS_SHIFTS,      /* as GS_BOOL_TO_INT, but floats are refused */
    GS_SELECTS,     /* the same, leaving out x, which is read as bool */
} gs_typing;

/* clang-format off */
#define GS_OPERATIONS(ENTRY) \
    ENTRY(_copy, 1, GS_SAME_TYPE, x, x, "") \
    ENTRY(positive, 1, GS_NO_BOOL, x, x, "Unary plus, +x.") \
    ENTRY(negative, 1, GS_NO_BOOL, -x, gs_subtract(0, x), "Negate: -x.") \
    ENTRY(absolute, 1, GS_SAME_TYPE, fabs(x), x < 0 ? gs_subtract(0, x) : x, \
          "The absolute value.") \
    ENTRY(sign, 1, GS_NO_BOOL, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x, (x > 0) - (x < 0), \
          "The sign: -1, 0 or 1, and NaN for NaN.") \
    ENTRY(square, 1, GS_BOOL_TO_INT, x * x, gs_multiply(x, x), "The square, x * x.") \
    ENTRY(reciprocal, 1, GS_BOOL_TO_INT, 1 / x, x == 1 || x == -1 ? x : 0, \
          "The reciprocal, 1 / x. It is truncated for integers.") \
    ENTRY(floor, 1, GS_SAME_TYPE, floor(x), x, "Round down.") \
    ENTRY(ceil, 1, GS_SAME_TYPE, ceil(x), x, "Round up.") \
    ENTRY(trunc, 1, GS_SAME_TYPE, trunc(x), x, "Round towards 0.") \
    ENTRY(rint, 1, GS_FLOATING, rint(x), 0, "Round to the nearest whole number, ties to even.") \
    ENTRY(_round, 3, GS_SAME_TYPE, gs_round_scaled(x, y, z), gs_round_to(x, z), "") \
    \
    ENTRY(add, 2, GS_SAME_TYPE, x + y, gs_add(x, y), "Add: x + y.") \
    ENTRY(subtract, 2, GS_NO_BOOL, x - y, gs_subtract(x, y), "Subtract: x - y.") \
    ENTRY(multiply, 2, GS_SAME_TYPE, x * y, gs_multiply(x, y), "Multiply: x * y.") \
    ENTRY(divide, 2, GS_DIVIDES, x / y, 0, "Divide: x / y.") \
    ENTRY(floor_divide, 2, GS_BOOL_TO_INT, gs_floor_divide(x, y), gs_floor_divide(x, y), \
          "Divide and round down: x // y.") \
    ENTRY(remainder, 2, GS_BOOL_TO_INT, gs_remainder(x, y), gs_remainder(x, y), \
          "The remainder x % y, which has the sign of y.") \
    ENTRY(fmod, 2, GS_BOOL_TO_INT, fmod(x, y), gs_fmod(x, y), \
          "The remainder of x / y that has the sign of x.") \
    ENTRY(power, 2, GS_BOOL_TO_INT, pow(x, y), gs_power(x, y), "Raise to a power: x ** y.") \
    ENTRY(copysign, 2, GS_FLOATING, copysign(x, y), 0, "The size of x with the sign of y.") \
    \
    ENTRY(sqrt, 1, GS_FLOATING, sqrt(x), 0, "The square root.") \
    ENTRY(cbrt, 1, GS_FLOATING, gs_cbrt(x), 0, "The cube root.") \
    ENTRY(hypot, 2, GS_FLOATING, hypot(x, y), 0, "sqrt(x**2 + y**2), without overflow.") \
    ENTRY(exp, 1, GS_FLOATING, gs_exp(x), 0, "The exponential.") \
    ENTRY(exp2, 1, GS_FLOATING, exp2(x), 0, "The exponential to base 2.") \
    ENTRY(expm1, 1, GS_FLOATING, gs_expm1(x), 0, "exp(x) - 1, accurate near 0.") \
    ENTRY(log, 1, GS_FLOATING, gs_log(x), 0, "The natural logarithm.") \
    ENTRY(log2, 1, GS_FLOATING, log2(x), 0, "The logarithm to base 2.") \
    ENTRY(log10, 1, GS_FLOATING, log10(x), 0, "The logarithm to base 10.") \
    ENTRY(log1p, 1, GS_FLOATING, x == 0 ? x : gs_log1p(x), 0, "log(1 + x), accurate near 0.") \
    ENTRY(logaddexp, 2, GS_FLOATING, gs_logaddexp(x, y), 0, \
          "log(exp(x) + exp(y)), without overflow.") \
    \
    ENTRY(sin, 1, GS_FLOATING, sin(x), 0, "The sine of an angle in radians.") \
    ENTRY(cos, 1, GS_FLOATING, cos(x), 0, "The cosine of an angle in radians.") \
    ENTRY(tan, 1, GS_FLOATING, tan(x), 0, "The tangent of an angle in radians.") \
    ENTRY(arcsin, 1, GS_FLOATING, asin(x), 0, "The inverse sine.") \
    ENTRY(arccos, 1, GS_FLOATING, acos(x), 0, "The inverse cosine.") \
    ENTRY(arctan, 1, GS_FLOATING, atan(x), 0, "The inverse tangent.") \
    ENTRY(arctan2, 2, GS_FLOATING, atan2(x, y), 0, \
          "arctan(x / y), in the quadrant that the signs of x and y give.") \
    ENTRY(sinh, 1, GS_FLOATING, sinh(x), 0, "The hyperbolic sine.") \
    ENTRY(cosh, 1, GS_FLOATING, cosh(x), 0, "The hyperbolic cosine.") \
    ENTRY(tanh, 1, GS_FLOATING, gs_tanh(x), 0, "The hyperbolic tangent.") \
    ENTRY(arcsinh, 1, GS_FLOATING, asinh(x), 0, "The inverse hyperbolic sine.") \
    ENTRY(arccosh, 1, GS_FLOATING, acosh(x), 0, "The inverse hyperbolic cosine.") \
    ENTRY(arctanh, 1, GS_FLOATING, atanh(x), 0, "The inverse hyperbolic tangent.") \
    \
    ENTRY(gamma, 1, GS_FLOATING, tgamma(x), 0, "The gamma function.") \
    ENTRY(gammaln, 1, GS_FLOATING, gs_log_gamma(x), 0, "log(abs(gamma(x))).") \
    ENTRY(erf, 1, GS_FLOATING, erf(x), 0, "The error function.") \
    ENTRY(erfc, 1, GS_FLOATING, erfc(x), 0, "1 - erf(x), accurate for large x.") \
    ENTRY(expit, 1, GS_FLOATING, gs_expit(x), 0, "The logistic function, 1 / (1 + exp(-x)).") \
    ENTRY(logit, 1, GS_FLOATING, gs_logit(x), 0, "The log-odds, log(x / (1 - x)).") \
    \
    ENTRY(maximum, 2, GS_SAME_TYPE, gs_maximum(x, y), gs_maximum(x, y), \
          "The larger of x and y, or NaN if either is NaN.") \
    ENTRY(minimum, 2, GS_SAME_TYPE, gs_minimum(x, y), gs_minimum(x, y), \
          "The smaller of x and y, or NaN if either is NaN.") \
    ENTRY(fmax, 2, GS_SAME_TYPE, ((x > y) | gs_is_nan(y)) ? x : y, gs_maximum(x, y), \
          "The larger of x and y, ignoring NaN.") \
    ENTRY(fmin, 2, GS_SAME_TYPE, ((x < y) | gs_is_nan(y)) ? x : y, gs_minimum(x, y), \
          "The smaller of x and y, ignoring NaN.") \
    ENTRY(_clip, 3, GS_SAME_TYPE, gs_minimum(z, gs_maximum(y, x)), gs_minimum(z, gs_maximum(y, x)), \
          "") \
    ENTRY(_where, 3, GS_SELECTS, x != 0 ? y : z, x != 0 ? y : z, "") \
    ENTRY(_nan_to_num, 4, GS_SAME_TYPE, gs_replace_non_finite(x, y, z, w), x, "") \
    ENTRY(_standardize, 3, GS_DIVIDES, z == 0 ? (real)NAN : (x - y) / z, 0, "") \
    \
    ENTRY(equal, 2, GS_PREDICATE, x == y, x == y, "Test x == y.") \
    ENTRY(not_equal, 2, GS_PREDICATE, x != y, x != y, "Test x != y.") \
    ENTRY(less, 2, GS_PREDICATE, x < y, x < y, "Test x < y.") \
    ENTRY(less_equal, 2, GS_PREDICATE, x <= y, x <= y, "Test x <= y.") \
    ENTRY(greater, 2, GS_PREDICATE, x > y, x > y, "Test x > y.") \
    ENTRY(greater_equal, 2, GS_PREDICATE, x >= y, x >= y, "Test x >= y.") \
    ENTRY(_isclose, 4, GS_PREDICATE, gs_is_close(x, y, z, w), 0, "") \
    ENTRY(isnan, 1, GS_PREDICATE, gs_is_nan(x), 0, "Whether x is NaN.") \
    ENTRY(isinf, 1, GS_PREDICATE, fabs(x) == GS_HIGHEST, 0, "Whether x is infinite.") \
    ENTRY(isfinite, 1, GS_PREDICATE, fabs(x) < GS_HIGHEST, 1, \
          "Whether x is neither infinite nor NaN.") \
    ENTRY(signbit, 1, GS_PREDICATE, signbit(x) != 0, x < 0, "Whether x has a minus sign.") \
    ENTRY(logical_not, 1, GS_PREDICATE, x == 0, x == 0, "Whether x is false, that is 0.") \
    ENTRY(logical_and, 2, GS_PREDICATE, (x != 0) & (y != 0), (x != 0) & (y != 0), \
          "Whether x and y are both true, that is nonzero.") \
    ENTRY(logical_or, 2, GS_PREDICATE, (x != 0) | (y != 0), (x != 0) | (y != 0), \
          "Whether x or y is true, that is nonzero.") \
    ENTRY(logical_xor, 2, GS_PREDICATE, (x != 0) != (y != 0), (x != 0) != (y != 0), \
          "Whether exactly one of x and y is true, that is nonzero.") \
    \
    ENTRY(invert, 1, GS_BITWISE, 0, ~x, "Bitwise not, ~x.") \
    ENTRY(bitwise_and, 2, GS_BITWISE, 0, x & y, "Bitwise and, x & y.") \
    ENTRY(bitwise_or, 2, GS_BITWISE, 0, x | y, "Bitwise or, x | y.") \
    ENTRY(bitwise_xor, 2, GS_BITWISE, 0, x ^ y, "Bitwise exclusive or, x ^ y.") \
    ENTRY(left_shift, 2, GS_SHIFTS, 0, gs_shift_left(x, y), "Shift bits left: x << y.") \
    ENTRY(right_shift, 2, GS_SHIFTS, 0, gs_shift_right(x, y), "Shift bits right: x >> y.")
/* clang-format on */

/* GS_OP_add, GS_OP__copy and so on. */
#define GS_OPERATION_ENUMERATOR(name, inputs, typing, floats, integers, text) GS_OP_##name,
typedef enum { GS_OPERATIONS(GS_OPERATION_ENUMERATOR) GS_OPERATION_COUNT } gs_operation;

#endif
