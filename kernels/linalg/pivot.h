/* Choosing a pivot: the largest candidate, and among equals the first, as LAPACK does. */
#ifndef GS_KERNELS_LINALG_PIVOT_H
#define GS_KERNELS_LINALG_PIVOT_H

#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

typedef struct {
    real size;
    int place, row; /* where the swaps so far would have put it, and where it lies */
} gs_candidate;

GS_INLINE gs_candidate gs_nobody(void) {
    gs_candidate nobody = {0, INT_MAX, 0};
    return nobody;
}

GS_INLINE gs_candidate gs_nominate(real x, int place, int row) {
    gs_candidate own = {isnan(x) ? INFINITY : fabs(x), place, row};
    return own;
}

GS_INLINE gs_candidate gs_better(gs_candidate a, gs_candidate b) {
    bool takes = b.size > a.size || (b.size == a.size && b.place < a.place);
    gs_candidate best = {takes ? b.size : a.size, takes ? b.place : a.place, takes ? b.row : a.row};
    return best;
}

typedef struct {
    uint high, low;
    int place, row;
} gs_ballot;

/* The best of a work-group's candidates. Sizes are ordered as their bits are, so the high word
 * decides, then the low word, and then the place. */
GS_INLINE gs_candidate gs_elect(local gs_ballot *ballot, gs_candidate own) {
#if GS_SINGLE
    uint high = as_uint(own.size), low = 0;
#else
    uint high = as_ulong(own.size) >> 32, low = (uint)as_ulong(own.size);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    ballot->high = ballot->low = 0, ballot->place = ballot->row = INT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(&ballot->high, high);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (high == ballot->high)
        atomic_max(&ballot->low, low);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (high == ballot->high && low == ballot->low)
        atomic_min(&ballot->place, own.place);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own.place == ballot->place)
        ballot->row = own.row;
    barrier(CLK_LOCAL_MEM_FENCE);
#if GS_SINGLE
    real size = as_float(ballot->high);
#else
    real size = as_double(upsample(ballot->high, ballot->low));
#endif
    gs_candidate winner = {size, ballot->place, ballot->row};
    return winner;
}

#endif
