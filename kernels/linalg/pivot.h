/* Choosing a pivot: the largest candidate, and among equals the first, as LAPACK does. */
#ifndef GS_KERNELS_LINALG_PIVOT_H
#define GS_KERNELS_LINALG_PIVOT_H

#include "kernels/elements.h"
#include "kernels/linalg/jobs.h"

typedef struct {
    real size;
    int place, row; /* where the swaps so far would have put it, and where it lies */
} gs_candidate;

GS_INLINE gs_candidate gs_nobody(void) {
    gs_candidate nobody = {-1, INT_MAX, 0};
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

/* An election has two rounds, each among this many. */
#define GS_WARD 16
#define GS_BALLOT_SLOTS (GS_GROUP_SIZE + GS_WARD)

GS_INLINE gs_candidate gs_best_of_ward(local const gs_candidate *slots, uint spacing) {
    gs_candidate best[GS_WARD];
    GS_UNROLL
    for (uint i = 0; i < GS_WARD; i++)
        best[i] = slots[i * spacing];
    GS_UNROLL
    for (uint span = GS_WARD / 2; span > 0; span /= 2)
        GS_UNROLL
    for (uint i = 0; i < span; i++)
        best[i] = gs_better(best[i], best[i + span]);
    return best[0];
}

/* The best of a work-group's candidates. */
GS_INLINE gs_candidate gs_elect(local gs_candidate *slots, gs_candidate own) {
    uint item = get_local_id(0);
    slots[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < GS_WARD)
        slots[GS_GROUP_SIZE + item] = gs_best_of_ward(slots + item, GS_WARD);
    barrier(CLK_LOCAL_MEM_FENCE);
    return gs_best_of_ward(slots + GS_GROUP_SIZE, 1);
}

#endif
