/* The folds behind reductions and scans. A state sums up a run of elements, and two states join
 * into the state of both runs, so the runs may be of any length and be folded in parallel.
 *
 *   fold        wide                      level                 count
 *   SUM         the sum
 *   FINE_SUM    the sum                   its error (float64)   elements
 *   SQUARES     sum of (x - centre)^2     sum of x - centre     elements
 *   PRODUCT     the product / 2^count                           an exponent
 *   MAX, MIN                              the extreme           elements
 *   ARGMAX, ..                            the extreme           its first place
 *   NONZERO                                                     elements that are not 0
 *   LOG_SUM     sum of exp(x - level) - 1 an element near the top
 *   LARGEST_SIZE                          the largest |x|
 *   SIZES       sum of |x|
 *   LENGTH      sum of x^2
 *
 * Where `fold` is a constant, only its own case is left of each function. */
#ifndef GS_MATH_FOLDS_H
#define GS_MATH_FOLDS_H

#include "kernels/math/statistics.h"
#include "kernels/math/total.h"
#include "kernels/math/ufuncs.h"

typedef struct {
    total wide;
    number level;
    int64_t count;
} gs_state;

/* The place of an extreme before any element has been seen. */
#define GS_NO_PLACE GS_INT64_MAX

/* Whether a sum needs a second word to be wider than its elements. */
#define GS_COMPENSATES (!GS_INTEGER && !GS_SINGLE)

/* The state of no elements. Adding -0 changes nothing, where adding 0 would change -0. */
GS_INLINE gs_state gs_empty_state(gs_fold fold) {
    gs_state state = {to_total(0), 0, 0};
    if (fold == GS_FOLD_SUM)
        state.wide = to_total(-(number)0);
    if (fold == GS_FOLD_PRODUCT)
        state.wide = to_total(1);
    if (fold == GS_FOLD_LOG_SUM)
        state.wide = to_total(-1);
    if (fold == GS_FOLD_MAX || fold == GS_FOLD_ARGMAX || fold == GS_FOLD_LOG_SUM)
        state.level = GS_LOWEST;
    if (fold == GS_FOLD_MIN || fold == GS_FOLD_ARGMIN)
        state.level = GS_HIGHEST;
    if (fold == GS_FOLD_ARGMAX || fold == GS_FOLD_ARGMIN)
        state.count = GS_NO_PLACE;
    return state;
}

#if !GS_INTEGER
/* Moves the exponent of a finite product into its count. */
GS_INLINE gs_state gs_normalise_product(gs_state state) {
    int exponent = 0;
    if (isfinite(head_of(state.wide)))
        (void)frexp(head_of(state.wide), &exponent);
    state.wide = ldexp(state.wide, -exponent);
    state.count += exponent;
    return state;
}

/* The exponent is kept apart, because the product of one run may overflow where no product from
 * the start does, and infinity times another run's 0 would be NaN. */
GS_INLINE gs_state gs_join_products(gs_state a, gs_state b) {
    total product = multiply_totals(a.wide, b.wide);
    total_head size = fabs(head_of(product));
    if (!(size > 0x1p-100f && size < 0x1p100f) && head_of(a.wide) != 0) {
        a = gs_normalise_product(a);
        b = gs_normalise_product(b);
        product = multiply_totals(a.wide, b.wide);
    }
    a.wide = product;
    a.count += b.count;
    return a;
}

/* The level moves only when it is well behind. A slowly rising sequence would otherwise rescale
 * the sum, and round it, at every element. */
GS_INLINE gs_state gs_join_log_sums(gs_state a, gs_state b) {
    real gap = gs_gap(b.level, a.level);
    bool moves = gap > 1;
    total kept = moves ? b.wide : a.wide, other = add_real(moves ? a.wide : b.wide, 1);
    a.wide = add_totals(kept, multiply_totals(other, to_total(gs_exp(moves ? -gap : gap))));
    a.level = moves ? b.level : a.level;
    return a;
}
#endif

/* NaN is the most extreme, and the first of equals wins. */
GS_INLINE gs_state gs_join_places(gs_state a, gs_state b, bool b_is_beyond) {
    bool a_is_nan = gs_is_nan(a.level), b_is_nan = gs_is_nan(b.level);
    bool tied = (a.level == b.level) | (a_is_nan & b_is_nan);
    bool takes = (tied & (b.count < a.count)) | ((!tied) & (b_is_beyond | b_is_nan));
    a.level = takes ? b.level : a.level;
    a.count = takes ? b.count : a.count;
    return a;
}

GS_INLINE gs_state gs_join(gs_fold fold, gs_state a, gs_state b) {
    gs_state both = {add_totals(a.wide, b.wide), a.level, a.count};
    switch (fold) {
    case GS_FOLD_SUM:
    case GS_FOLD_SIZES:
    case GS_FOLD_LENGTH:
        return both;
    case GS_FOLD_LARGEST_SIZE:
        a.level = gs_maximum(a.level, b.level);
        return a;
    case GS_FOLD_MAX:
    case GS_FOLD_MIN:
        a.level = fold == GS_FOLD_MAX ? gs_maximum(a.level, b.level) : gs_minimum(a.level, b.level);
        a.count += b.count;
        return a;
    case GS_FOLD_ARGMAX:
        return gs_join_places(a, b, b.level > a.level);
    case GS_FOLD_ARGMIN:
        return gs_join_places(a, b, b.level < a.level);
    case GS_FOLD_NONZERO:
        a.count += b.count;
        return a;
#if GS_INTEGER
    case GS_FOLD_PRODUCT:
        a.wide = multiply_totals(a.wide, b.wide);
        return a;
#else
    case GS_FOLD_PRODUCT:
        return gs_join_products(a, b);
    case GS_FOLD_LOG_SUM:
        return gs_join_log_sums(a, b);
    case GS_FOLD_SQUARES:
        both.level += b.level;
        break;
#endif
    default:
#if GS_COMPENSATES
        both.level += b.level + gs_sum_error(a.wide, b.wide, both.wide);
#endif
        break;
    }
    both.count += b.count;
    return both;
}

/* The state of one element, which stands at `place`. */
GS_INLINE gs_state gs_state_of(gs_fold fold, number x, int64_t place, number centre) {
#if !GS_INTEGER
    if (fold == GS_FOLD_LARGEST_SIZE || fold == GS_FOLD_SIZES)
        x = gs_abs(x);
#endif
    gs_state state = {to_total(x), x, 1};
    if (fold == GS_FOLD_LENGTH)
        state.wide = multiply_totals(state.wide, state.wide);
    if (fold == GS_FOLD_FINE_SUM)
        state.level = -(number)0;
    if (fold == GS_FOLD_PRODUCT)
        state.count = 0;
    if (fold == GS_FOLD_ARGMAX || fold == GS_FOLD_ARGMIN)
        state.count = place;
    if (fold == GS_FOLD_NONZERO)
        state.count = x != 0;
    if (fold == GS_FOLD_LOG_SUM)
        state.wide = to_total(0);
    if (fold == GS_FOLD_SQUARES && !GS_INTEGER) {
        total deviation = add_real(state.wide, -centre);
        state.wide = multiply_totals(deviation, deviation);
        state.level = x - centre;
    }
    return state;
}

/* Field by field, which vectorises where a choice between structures does not. */
GS_INLINE gs_state gs_choose_state(bool first, gs_state a, gs_state b) {
    gs_state state = {first ? a.wide : b.wide, first ? a.level : b.level,
                      first ? a.count : b.count};
    return state;
}

/* Folds one more element into a state. */
GS_INLINE gs_state gs_extend(gs_fold fold, bool skip_nan, gs_state state, number x, int64_t place,
                             number centre) {
    if (fold == GS_FOLD_SUM) /* a skipped element is +0, as in NumPy */
        return gs_join(fold, state, gs_state_of(fold, (skip_nan & gs_is_nan(x)) ? 0 : x, 0, 0));
    gs_state longer = gs_join(fold, state, gs_state_of(fold, x, place, centre));
    return gs_choose_state(skip_nan & gs_is_nan(x), state, longer);
}

/* What one of GS_SCAN_FOLDS has come to. */
GS_INLINE number gs_running_value(gs_fold fold, gs_state state) {
    if (fold == GS_FOLD_MAX || fold == GS_FOLD_MIN)
        return state.level;
#if !GS_INTEGER
    if (fold == GS_FOLD_LOG_SUM)
        return state.level + gs_log1p(round_total(state.wide));
    if (fold == GS_FOLD_PRODUCT && state.count != 0) {
        const int beyond = 4096; /* any finite result */
        int exponent = state.count > beyond    ? beyond
                       : state.count < -beyond ? -beyond
                                               : (int)state.count;
        return (real)ldexp(head_of(state.wide), exponent);
    }
#endif
    return round_total(state.wide);
}

/* Takes in x, and gives a scan's result at its place. */
GS_INLINE number gs_scan_step(gs_fold fold, bool skip_nan, bool exclusive, gs_state *state,
                              number x) {
    gs_state before = *state;
    *state = gs_extend(fold, skip_nan, before, x, 0, 0);
    return gs_running_value(fold, gs_choose_state(exclusive, before, *state));
}

#endif
