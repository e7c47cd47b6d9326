/* The folds that implement reductions and scans.
 *
 * A fold combines a sequence of elements, called a line, into a state that summarises them. Two
 * states merge into the state of all their elements, so a line can be split anywhere and folded in
 * parallel. The three fields of a state hold:
 *
 *     fold             accumulator              value                     count
 *     SUM              sum
 *     COMPENSATED_SUM  sum                      its error (float64 only)  number of elements
 *     VARIANCE         sum of (x - centre)^2    sum of (x - centre)       number of elements
 *     PRODUCT          product / 2^count                                  binary exponent
 *     MAX, MIN                                  extreme                   number of elements
 *     ARGMAX, ARGMIN                            extreme                   its first index
 *     NONZERO                                                             number of nonzeros
 *     LOG_SUM          sum(exp(x - value)) - 1  an element near the max
 *     MAX_ABS                                   max |x|
 *     SUM_ABS          sum of |x|
 *     SUM_SQUARES      sum of x^2
 *
 * If `fold` is known at compile time, each function reduces to that fold's case.
 */
#ifndef GS_MATH_FOLDS_H
#define GS_MATH_FOLDS_H

#include "kernels/math/statistics.h"
#include "kernels/math/total.h"
#include "kernels/math/ufuncs.h"

typedef struct {
    total accumulator;
    number value;
    int64_t count;
} gs_fold_state;

/* The index of the extreme before any element has been seen. */
#define GS_NO_EXTREME_INDEX GS_INT64_MAX

/* Whether sums are compensated. Only float64 needs that, because it has no wider accumulator. */
#define GS_COMPENSATES (!GS_INTEGER && !GS_SINGLE)

/* The identity of a fold. SUM starts at -0, because adding +0 would change a sum of -0 to +0. */
GS_INLINE gs_fold_state gs_empty_state(gs_fold fold) {
    gs_fold_state state = {to_total(0), 0, 0};
    if (fold == GS_FOLD_SUM)
        state.accumulator = to_total(-(number)0);
    if (fold == GS_FOLD_PRODUCT)
        state.accumulator = to_total(1);
    if (fold == GS_FOLD_LOG_SUM)
        state.accumulator = to_total(-1);
    if (fold == GS_FOLD_MAX || fold == GS_FOLD_ARGMAX || fold == GS_FOLD_LOG_SUM)
        state.value = GS_LOWEST;
    if (fold == GS_FOLD_MIN || fold == GS_FOLD_ARGMIN)
        state.value = GS_HIGHEST;
    if (fold == GS_FOLD_ARGMAX || fold == GS_FOLD_ARGMIN)
        state.count = GS_NO_EXTREME_INDEX;
    return state;
}

#if !GS_INTEGER
/* Moves the exponent of a finite product into its count. */
GS_INLINE gs_fold_state gs_normalise_product(gs_fold_state state) {
    int exponent = 0;
    if (isfinite(high_part(state.accumulator)))
        (void)frexp(high_part(state.accumulator), &exponent);
    state.accumulator = ldexp(state.accumulator, -exponent);
    state.count += exponent;
    return state;
}

/* The product's exponent is kept separately, in `count`. Otherwise the product of one part of a
 * line could overflow although the running product from the line's first element never does. If
 * another part's product were 0, merging the two would then give NaN. */
GS_INLINE gs_fold_state gs_merge_products(gs_fold_state a, gs_fold_state b) {
    total product = multiply_totals(a.accumulator, b.accumulator);
    total_high magnitude = fabs(high_part(product));
    if (!(magnitude > 0x1p-100f && magnitude < 0x1p100f) && high_part(a.accumulator) != 0) {
        a = gs_normalise_product(a);
        b = gs_normalise_product(b);
        product = multiply_totals(a.accumulator, b.accumulator);
    }
    a.accumulator = product;
    a.count += b.count;
    return a;
}

/* The shift, `value`, is subtracted from each element before exp is taken. The merged state keeps
 * the shift of `a`, unless that of `b` exceeds it by more than 1. A slowly rising sequence would
 * otherwise rescale the sum, and round it, at every element. */
GS_INLINE gs_fold_state gs_merge_log_sums(gs_fold_state a, gs_fold_state b) {
    real gap = gs_safe_difference(b.value, a.value);
    bool rescales = gap > 1;
    total base = rescales ? b.accumulator : a.accumulator,
          rescaled = add_real(rescales ? a.accumulator : b.accumulator, 1);
    a.accumulator =
        add_totals(base, multiply_totals(rescaled, to_total(gs_exp(rescales ? -gap : gap))));
    a.value = rescales ? b.value : a.value;
    return a;
}
#endif

/* As in NumPy, NaN is more extreme than any number, and a tie goes to the lower index. */
GS_INLINE gs_fold_state gs_merge_arg_extremes(gs_fold_state a, gs_fold_state b,
                                              bool b_is_more_extreme) {
    bool a_is_nan = gs_is_nan(a.value), b_is_nan = gs_is_nan(b.value);
    bool tied = (a.value == b.value) | (a_is_nan & b_is_nan);
    bool b_wins = (tied & (b.count < a.count)) | ((!tied) & (b_is_more_extreme | b_is_nan));
    a.value = b_wins ? b.value : a.value;
    a.count = b_wins ? b.count : a.count;
    return a;
}

/* Merges two states. The elements of `a` come before those of `b`. */
GS_INLINE gs_fold_state gs_merge_states(gs_fold fold, gs_fold_state a, gs_fold_state b) {
    gs_fold_state merged = {add_totals(a.accumulator, b.accumulator), a.value, a.count};
    switch (fold) {
    case GS_FOLD_SUM:
    case GS_FOLD_SUM_ABS:
    case GS_FOLD_SUM_SQUARES:
        return merged;
    case GS_FOLD_MAX_ABS:
        a.value = gs_maximum(a.value, b.value);
        return a;
    case GS_FOLD_MAX:
    case GS_FOLD_MIN:
        a.value = fold == GS_FOLD_MAX ? gs_maximum(a.value, b.value) : gs_minimum(a.value, b.value);
        a.count += b.count;
        return a;
    case GS_FOLD_ARGMAX:
        return gs_merge_arg_extremes(a, b, b.value > a.value);
    case GS_FOLD_ARGMIN:
        return gs_merge_arg_extremes(a, b, b.value < a.value);
    case GS_FOLD_NONZERO:
        a.count += b.count;
        return a;
#if GS_INTEGER
    case GS_FOLD_PRODUCT:
        a.accumulator = multiply_totals(a.accumulator, b.accumulator);
        return a;
#else
    case GS_FOLD_PRODUCT:
        return gs_merge_products(a, b);
    case GS_FOLD_LOG_SUM:
        return gs_merge_log_sums(a, b);
    case GS_FOLD_VARIANCE:
        merged.value += b.value;
        break;
#endif
    default:
#if GS_COMPENSATES
        merged.value += b.value + gs_sum_error(a.accumulator, b.accumulator, merged.accumulator);
#endif
        break;
    }
    merged.count += b.count;
    return merged;
}

/* The state of the single element x, whose index in its line is `index`. */
GS_INLINE gs_fold_state gs_state_of(gs_fold fold, number x, int64_t index, number centre) {
#if !GS_INTEGER
    if (fold == GS_FOLD_MAX_ABS || fold == GS_FOLD_SUM_ABS)
        x = gs_abs(x);
#endif
    gs_fold_state state = {to_total(x), x, 1};
    if (fold == GS_FOLD_SUM_SQUARES)
        state.accumulator = multiply_totals(state.accumulator, state.accumulator);
    if (fold == GS_FOLD_COMPENSATED_SUM)
        state.value = -(number)0;
    if (fold == GS_FOLD_PRODUCT)
        state.count = 0;
    if (fold == GS_FOLD_ARGMAX || fold == GS_FOLD_ARGMIN)
        state.count = index;
    if (fold == GS_FOLD_NONZERO)
        state.count = x != 0;
    if (fold == GS_FOLD_LOG_SUM)
        state.accumulator = to_total(0);
    if (fold == GS_FOLD_VARIANCE && !GS_INTEGER) {
        total deviation = add_real(state.accumulator, -centre);
        state.accumulator = multiply_totals(deviation, deviation);
        state.value = x - centre;
    }
    return state;
}

/* Selects field by field, because a conditional expression on whole structs does not vectorise. */
GS_INLINE gs_fold_state gs_select_state(bool selects_a, gs_fold_state a, gs_fold_state b) {
    gs_fold_state state = {selects_a ? a.accumulator : b.accumulator, selects_a ? a.value : b.value,
                           selects_a ? a.count : b.count};
    return state;
}

/* Folds one more element into a state. */
GS_INLINE gs_fold_state gs_accumulate(gs_fold fold, bool skip_nan, gs_fold_state state, number x,
                                      int64_t index, number centre) {
    if (fold == GS_FOLD_SUM) /* a skipped NaN counts as +0, as in NumPy */
        return gs_merge_states(fold, state,
                               gs_state_of(fold, (skip_nan & gs_is_nan(x)) ? 0 : x, 0, 0));
    gs_fold_state updated = gs_merge_states(fold, state, gs_state_of(fold, x, index, centre));
    return gs_select_state(skip_nan & gs_is_nan(x), state, updated);
}

/* The current result of a fold in GS_SCAN_FOLDS. */
GS_INLINE number gs_running_value(gs_fold fold, gs_fold_state state) {
    if (fold == GS_FOLD_MAX || fold == GS_FOLD_MIN)
        return state.value;
#if !GS_INTEGER
    if (fold == GS_FOLD_LOG_SUM)
        return state.value + gs_log1p(round_total(state.accumulator));
    if (fold == GS_FOLD_PRODUCT && state.count != 0) {
        const int max_exponent = 4096; /* beyond the exponent of any finite result */
        int exponent = state.count > max_exponent    ? max_exponent
                       : state.count < -max_exponent ? -max_exponent
                                                     : (int)state.count;
        return (real)ldexp(high_part(state.accumulator), exponent);
    }
#endif
    return round_total(state.accumulator);
}

/* Folds x into the state, and returns the scan's output at the position of x. */
GS_INLINE number gs_scan_step(gs_fold fold, bool skip_nan, bool exclusive, gs_fold_state *state,
                              number x) {
    gs_fold_state before = *state;
    *state = gs_accumulate(fold, skip_nan, before, x, 0, 0);
    return gs_running_value(fold, gs_select_state(exclusive, before, *state));
}

#endif
