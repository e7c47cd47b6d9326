/* The docstrings of the elementwise functions: one numpydoc template, and an example for each.
 *
 * These texts are kept out of kernels/math/operations.h, because that file is part of the OpenCL
 * source that every device compiles. */
#ifndef GS_PYTHON_ELEMENTWISE_DOCS_H
#define GS_PYTHON_ELEMENTWISE_DOCS_H

/* clang-format off */
#define DOCSTRING(name, inputs, typing, summary) \
    #name "($module, " INPUTS_##inputs ", /, out=None, *, dtype=None)\n--\n\n" \
    summary "\n\n" \
    "The function is applied to each element, on the device that holds the input. Unlike NumPy,\n" \
    "it never warns of overflow, division by zero or an invalid value.\n\n" \
    "Parameters\n----------\n" \
    INPUTS_##inputs " : array_like\n" \
    "    " ABOUT_INPUTS_##inputs "\n" \
    "out : Array, optional\n" \
    "    An array to write the result to.\n" \
    "dtype : dtype, optional\n" \
    "    The result's type. The computation uses the wider of this and the input's type, and\n" \
    "    the result is rounded once. NumPy would round the input first.\n\n" \
    "Returns\n-------\n" \
    "Array\n" \
    "    The result, which is `out` if that was given.\n" \
    "    " ABOUT_##typing \
    EXAMPLE_IF_ANY(EXAMPLE_##name)

#define INPUTS_1 "x"
#define INPUTS_2 "x, y"
#define INPUTS_3 "x, y, z"
#define INPUTS_4 "x, y, z, w"
#define ABOUT_INPUTS_1 "The input."
#define ABOUT_INPUTS_2 "The inputs. They are broadcast together, and promoted to a common type."
#define ABOUT_INPUTS_3 ABOUT_INPUTS_2
#define ABOUT_INPUTS_4 ABOUT_INPUTS_2

/* The default result type, for each gs_typing. */
#define ABOUT_GS_SAME_TYPE "By default it has the input's type."
#define ABOUT_GS_NO_BOOL "By default it has the input's type, which must not be bool."
#define ABOUT_GS_BOOL_TO_INT "By default it has the input's type, or int32 for bool."
#define ABOUT_GS_FLOATING "By default it has the narrowest floating type that holds the input."
#define ABOUT_GS_DIVIDES "By default it has the input's type if that is floating, else float64."
#define ABOUT_GS_PREDICATE "By default it is boolean."
#define ABOUT_GS_BITWISE "By default it has the input's type, which must be an integer type or bool."
#define ABOUT_GS_SHIFTS ABOUT_GS_BOOL_TO_INT " Floats are refused."
#define ABOUT_GS_SELECTS "By default it has the common type of y and z."

/* A defined EXAMPLE_name expands to two arguments, of which the second is its text. An undefined
 * one stays a single argument, so that SECOND_ARGUMENT gives "". The private operations have no
 * example. */
#define SECOND_ARGUMENT(first, second, ...) second
#define EXAMPLE_IF_ANY(...) SECOND_ARGUMENT(__VA_ARGS__, "", unused)
#define EXAMPLE(expression, output) \
    unused, "\n\nExamples\n--------\n>>> gs." expression "\narray(" output ")"
#define EXACT(call, output) EXAMPLE(call ".numpy()", output)
#define ROUNDED(call, output) EXAMPLE(call ".numpy().round(3)", output)

#define EXAMPLE_positive EXACT("positive([-2, 0, 3])", "[-2,  0,  3]")
#define EXAMPLE_negative EXACT("negative([-2, 0, 3])", "[ 2,  0, -3]")
#define EXAMPLE_absolute EXACT("absolute([-2, 0, 3])", "[2, 0, 3]")
#define EXAMPLE_sign EXACT("sign([-2, 0, 3])", "[-1,  0,  1]")
#define EXAMPLE_square EXACT("square([-2, 0, 3])", "[4, 0, 9]")
#define EXAMPLE_reciprocal EXACT("reciprocal([0.5, 2.0, 4.0])", "[2.  , 0.5 , 0.25]")
#define EXAMPLE_floor EXACT("floor([-1.5, 1.2, 2.5])", "[-2.,  1.,  2.]")
#define EXAMPLE_ceil EXACT("ceil([-1.5, 1.2, 2.5])", "[-1.,  2.,  3.]")
#define EXAMPLE_trunc EXACT("trunc([-1.5, 1.2, 2.5])", "[-1.,  1.,  2.]")
#define EXAMPLE_rint EXACT("rint([-1.5, 1.2, 2.5])", "[-2.,  1.,  2.]")
#define EXAMPLE_add EXACT("add([-7, 1, 7], 2)", "[-5,  3,  9]")
#define EXAMPLE_subtract EXACT("subtract([-7, 1, 7], 2)", "[-9, -1,  5]")
#define EXAMPLE_multiply EXACT("multiply([-7, 1, 7], 2)", "[-14,   2,  14]")
#define EXAMPLE_divide EXACT("divide([-7, 1, 7], 2)", "[-3.5,  0.5,  3.5]")
#define EXAMPLE_floor_divide EXACT("floor_divide([-7, 1, 7], 2)", "[-4,  0,  3]")
#define EXAMPLE_remainder EXACT("remainder([-7, 1, 7], 2)", "[1, 1, 1]")
#define EXAMPLE_fmod EXACT("fmod([-7, 1, 7], 2)", "[-1,  1,  1]")
#define EXAMPLE_power EXACT("power([-7, 1, 7], 2)", "[49,  1, 49]")
#define EXAMPLE_copysign EXACT("copysign([1.0, -2.0], [-1.0, 1.0])", "[-1.,  2.]")
#define EXAMPLE_sqrt ROUNDED("sqrt([1.0, 2.0, 4.0])", "[1.   , 1.414, 2.   ]")
#define EXAMPLE_cbrt ROUNDED("cbrt([-8.0, 27.0])", "[-2.,  3.]")
#define EXAMPLE_hypot ROUNDED("hypot([3.0, 5.0], [4.0, 12.0])", "[ 5., 13.]")
#define EXAMPLE_exp ROUNDED("exp([0.0, 1.0, 2.0])", "[1.   , 2.718, 7.389]")
#define EXAMPLE_exp2 ROUNDED("exp2([0.0, 1.0, 2.0])", "[1., 2., 4.]")
#define EXAMPLE_expm1 ROUNDED("expm1([0.0, 1.0, 2.0])", "[0.   , 1.718, 6.389]")
#define EXAMPLE_log ROUNDED("log([1.0, 2.0, 10.0])", "[0.   , 0.693, 2.303]")
#define EXAMPLE_log2 ROUNDED("log2([1.0, 2.0, 10.0])", "[0.   , 1.   , 3.322]")
#define EXAMPLE_log10 ROUNDED("log10([1.0, 2.0, 10.0])", "[0.   , 0.301, 1.   ]")
#define EXAMPLE_log1p ROUNDED("log1p([0.0, 1.0, 2.0])", "[0.   , 0.693, 1.099]")
#define EXAMPLE_logaddexp ROUNDED("logaddexp([0.0, 800.0], 800.0)", "[800.   , 800.693]")
#define EXAMPLE_sin ROUNDED("sin([0.0, np.pi / 4])", "[0.   , 0.707]")
#define EXAMPLE_cos ROUNDED("cos([0.0, np.pi / 4])", "[1.   , 0.707]")
#define EXAMPLE_tan ROUNDED("tan([0.0, np.pi / 4])", "[0., 1.]")
#define EXAMPLE_arcsin ROUNDED("arcsin([0.0, 0.5, 1.0])", "[0.   , 0.524, 1.571]")
#define EXAMPLE_arccos ROUNDED("arccos([0.0, 0.5, 1.0])", "[1.571, 1.047, 0.   ]")
#define EXAMPLE_arctan ROUNDED("arctan([0.0, 0.5, 1.0])", "[0.   , 0.464, 0.785]")
#define EXAMPLE_arctan2 ROUNDED("arctan2([1.0, 1.0], [1.0, -1.0])", "[0.785, 2.356]")
#define EXAMPLE_sinh ROUNDED("sinh([0.0, 1.0])", "[0.   , 1.175]")
#define EXAMPLE_cosh ROUNDED("cosh([0.0, 1.0])", "[1.   , 1.543]")
#define EXAMPLE_tanh ROUNDED("tanh([0.0, 1.0])", "[0.   , 0.762]")
#define EXAMPLE_arcsinh ROUNDED("arcsinh([0.0, 1.0])", "[0.   , 0.881]")
#define EXAMPLE_arccosh ROUNDED("arccosh([1.0, 2.0])", "[0.   , 1.317]")
#define EXAMPLE_arctanh ROUNDED("arctanh([0.0, 0.5])", "[0.   , 0.549]")
#define EXAMPLE_gamma ROUNDED("gamma([0.5, 5.0])", "[ 1.772, 24.   ]")
#define EXAMPLE_gammaln ROUNDED("gammaln([0.5, 5.0])", "[0.572, 3.178]")
#define EXAMPLE_erf ROUNDED("erf([0.0, 1.0])", "[0.   , 0.843]")
#define EXAMPLE_erfc ROUNDED("erfc([0.0, 1.0])", "[1.   , 0.157]")
#define EXAMPLE_expit ROUNDED("expit([-2.0, 0.0, 2.0])", "[0.119, 0.5  , 0.881]")
#define EXAMPLE_logit ROUNDED("logit([0.1, 0.9])", "[-2.197,  2.197]")
#define EXAMPLE_maximum EXACT("maximum([1.0, 3.0, np.nan], 2.0)", "[ 2.,  3., nan]")
#define EXAMPLE_minimum EXACT("minimum([1.0, 3.0, np.nan], 2.0)", "[ 1.,  2., nan]")
#define EXAMPLE_fmax EXACT("fmax([1.0, 3.0, np.nan], 2.0)", "[2., 3., 2.]")
#define EXAMPLE_fmin EXACT("fmin([1.0, 3.0, np.nan], 2.0)", "[1., 2., 2.]")
#define EXAMPLE_equal EXACT("equal([1, 2, 3], 2)", "[False,  True, False]")
#define EXAMPLE_not_equal EXACT("not_equal([1, 2, 3], 2)", "[ True, False,  True]")
#define EXAMPLE_less EXACT("less([1, 2, 3], 2)", "[ True, False, False]")
#define EXAMPLE_less_equal EXACT("less_equal([1, 2, 3], 2)", "[ True,  True, False]")
#define EXAMPLE_greater EXACT("greater([1, 2, 3], 2)", "[False, False,  True]")
#define EXAMPLE_greater_equal EXACT("greater_equal([1, 2, 3], 2)", "[False,  True,  True]")
#define EXAMPLE_isnan EXACT("isnan([1.0, np.inf, np.nan])", "[False, False,  True]")
#define EXAMPLE_isinf EXACT("isinf([1.0, np.inf, np.nan])", "[False,  True, False]")
#define EXAMPLE_isfinite EXACT("isfinite([1.0, np.inf, np.nan])", "[ True, False, False]")
#define EXAMPLE_signbit EXACT("signbit([-1.0, -0.0, 0.0])", "[ True,  True, False]")
#define EXAMPLE_logical_not EXACT("logical_not([0, 2])", "[ True, False]")
#define EXAMPLE_logical_and EXACT("logical_and([0, 1, 1], [0, 0, 1])", "[False, False,  True]")
#define EXAMPLE_logical_or EXACT("logical_or([0, 1, 1], [0, 0, 1])", "[False,  True,  True]")
#define EXAMPLE_logical_xor EXACT("logical_xor([0, 1, 1], [0, 0, 1])", "[False,  True, False]")
#define EXAMPLE_invert EXACT("invert([True, False])", "[False,  True]")
#define EXAMPLE_bitwise_and EXACT("bitwise_and([12, 5], 10)", "[8, 0]")
#define EXAMPLE_bitwise_or EXACT("bitwise_or([12, 5], 10)", "[14, 15]")
#define EXAMPLE_bitwise_xor EXACT("bitwise_xor([12, 5], 10)", "[ 6, 15]")
#define EXAMPLE_left_shift EXACT("left_shift([4, 5], 2)", "[16, 20]")
#define EXAMPLE_right_shift EXACT("right_shift([4, 5], 2)", "[1, 1]")
/* clang-format on */

#endif
