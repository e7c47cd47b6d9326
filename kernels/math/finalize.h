/* Computes each statistic from the final state of its fold. */
#ifndef GS_MATH_FINALIZE_H
#define GS_MATH_FINALIZE_H

#include "kernels/math/folds.h"

GS_INLINE total gs_compensated_sum(gs_fold_state state) {
#if GS_COMPENSATES
    return isfinite(state.value) ? state.accumulator + state.value : state.accumulator;
#else
    return state.accumulator;
#endif
}

#if !GS_INTEGER
/* The corrected two-pass formula: subtracting the squared mean deviation corrects for rounding in
 * the mean from the first pass. The sum of squares is divided while it is still a `total`, because
 * it may overflow a `real`. */
GS_INLINE total gs_variance(gs_fold_state state, real ddof) {
    real count = (real)state.count, mean_deviation = state.value / count;
    /* `value` may overflow even if `accumulator` does not. */
    mean_deviation = gs_abs(mean_deviation) < GS_HIGHEST ? mean_deviation : 0;
    total mean_square = divide_total(state.accumulator, state.count);
    total variance = add_totals(
        mean_square, multiply_totals(to_total(mean_deviation), to_total(-mean_deviation)));
    if (high_part(mean_square) == (total_high)INFINITY)
        return mean_square;
    if (high_part(variance) < 0)
        variance = to_total(0);
    return multiply_totals(variance, to_total(count / gs_maximum(count - ddof, 0)));
}
#endif

/* Finalizes a statistic whose result is a `number`. */
GS_INLINE number gs_finalize_number(gs_statistic statistic, gs_fold fold, gs_fold_state state,
                                    number ddof) {
    switch (statistic) {
    case GS_SUM:
        return round_total(gs_compensated_sum(state));
#if !GS_INTEGER
    case GS_MEAN:
        return round_total(divide_total(gs_compensated_sum(state), state.count));
    case GS_VAR:
        return round_total(gs_variance(state, ddof));
    case GS_STD:
        return (real)sqrt(high_part(gs_variance(state, ddof)));
    case GS_NORM2:
        return (real)sqrt(high_part(state.accumulator));
    case GS_MAX_ABS:
        return state.value;
    case GS_MAX:
    case GS_MIN:
        return state.count > 0 ? state.value : (real)NAN;
#endif
    default:
        (void)ddof;
        return gs_running_value(fold, state);
    }
}

/* Finalizes a statistic whose result is a count, an index or a bool. `length` is the number of
 * elements. The argmax or argmin is -1 if every element was skipped. */
GS_INLINE int64_t gs_finalize_count(gs_statistic statistic, gs_fold_state state, uint64_t length) {
    if (statistic == GS_ANY)
        return state.count > 0;
    if (statistic == GS_ALL)
        return (uint64_t)state.count == length;
    return state.count == GS_NO_EXTREME_INDEX ? -1 : state.count;
}

#endif
