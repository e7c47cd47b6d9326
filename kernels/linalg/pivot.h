/* Pivot selection. As in LAPACK, the largest magnitude wins, and a tie goes to the first
 * position. */
#ifndef GS_KERNELS_LINALG_PIVOT_H
#define GS_KERNELS_LINALG_PIVOT_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

typedef struct {
    real magnitude;
    int position, row; /* the candidate's row after the swaps so far, and where it is stored */
} gs_pivot;

GS_INLINE gs_pivot gs_no_pivot(void) {
    gs_pivot none = {0, INT_MAX, 0};
    return none;
}

GS_INLINE gs_pivot gs_pivot_candidate(real x, int position, int row) {
    gs_pivot candidate = {isnan(x) ? INFINITY : fabs(x), position, row};
    return candidate;
}

GS_INLINE gs_pivot gs_better_pivot(gs_pivot a, gs_pivot b) {
    bool b_wins =
        b.magnitude > a.magnitude || (b.magnitude == a.magnitude && b.position < a.position);
    gs_pivot best = {b_wins ? b.magnitude : a.magnitude, b_wins ? b.position : a.position,
                     b_wins ? b.row : a.row};
    return best;
}

typedef struct {
    uint high, low;
    int position, row;
} gs_pivot_scratch;

/* Returns the best of the work-group's candidates. Non-negative floats are ordered like their bit
 * patterns, so atomics compare the high word, then the low word, and then the position. */
GS_INLINE gs_pivot gs_group_best_pivot(local gs_pivot_scratch *scratch, gs_pivot candidate) {
#if GS_SINGLE
    uint high = as_uint(candidate.magnitude), low = 0;
#else
    uint high = as_ulong(candidate.magnitude) >> 32, low = (uint)as_ulong(candidate.magnitude);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch->high = scratch->low = 0, scratch->position = scratch->row = INT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(&scratch->high, high);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (high == scratch->high)
        atomic_max(&scratch->low, low);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (high == scratch->high && low == scratch->low)
        atomic_min(&scratch->position, candidate.position);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (candidate.position == scratch->position)
        scratch->row = candidate.row;
    barrier(CLK_LOCAL_MEM_FENCE);
#if GS_SINGLE
    real magnitude = as_float(scratch->high);
#else
    real magnitude = as_double(upsample(scratch->high, scratch->low));
#endif
    gs_pivot winner = {magnitude, scratch->position, scratch->row};
    return winner;
}

#endif
