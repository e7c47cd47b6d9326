/* Reading each statistic from the final state of its fold. */
#ifndef GS_MATH_FINALIZE_H
#define GS_MATH_FINALIZE_H

#include "kernels/math/folds.h"

GS_INLINE total gs_fine_sum(gs_state state) {
#if GS_COMPENSATES
    return isfinite(state.level) ? state.wide + state.level : state.wide;
#else
    return state.wide;
#endif
}

#if !GS_INTEGER
/* The second term corrects for the rounding of the centre, which is the mean. The division comes
 * before the rounding to `real`, in which the sum of squares may overflow. */
GS_INLINE total gs_variance(gs_state state, real ddof) {
    real count = (real)state.count, drift = state.level / count;
    drift = gs_abs(drift) < GS_HIGHEST ? drift : 0; /* its sum may overflow where `wide` does not */
    total mean_square = divide_total(state.wide, state.count);
    total variance = add_totals(mean_square, multiply_totals(to_total(drift), to_total(-drift)));
    if (head_of(mean_square) == (total_head)INFINITY)
        return mean_square;
    if (head_of(variance) < 0)
        variance = to_total(0);
    return multiply_totals(variance, to_total(count / gs_maximum(count - ddof, 0)));
}
#endif

/* For the statistics that give a number. */
GS_INLINE number gs_read_number(gs_statistic statistic, gs_fold fold, gs_state state, number ddof) {
    switch (statistic) {
    case GS_SUM:
        return round_total(gs_fine_sum(state));
#if !GS_INTEGER
    case GS_MEAN:
        return round_total(divide_total(gs_fine_sum(state), state.count));
    case GS_VAR:
        return round_total(gs_variance(state, ddof));
    case GS_STD:
        return (real)sqrt(head_of(gs_variance(state, ddof)));
    case GS_LENGTH:
        return (real)sqrt(head_of(state.wide));
    case GS_MAX_SIZE:
        return state.level;
    case GS_MAX:
    case GS_MIN:
        return state.count > 0 ? state.level : (real)NAN;
#endif
    default:
        (void)ddof;
        return gs_running_value(fold, state);
    }
}

/* For those that give a count or a truth, of `length` elements. An extreme of nothing but skipped
 * elements is at -1. */
GS_INLINE int64_t gs_read_count(gs_statistic statistic, gs_state state, uint64_t length) {
    if (statistic == GS_ANY)
        return state.count > 0;
    if (statistic == GS_ALL)
        return (uint64_t)state.count == length;
    return state.count == GS_NO_PLACE ? -1 : state.count;
}

#endif
