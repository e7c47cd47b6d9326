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

/* The best of a work-group's candidates, of which only the first `count` need be looked at. */
GS_INLINE gs_candidate gs_elect(local gs_candidate *slots, gs_candidate own, uint count) {
    uint item = get_local_id(0);
    slots[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint span = count > 1 ? 1 << (31 - clz(count - 1)) : 0; span > 0; span /= 2) {
        if (item < span)
            slots[item] = own = gs_better(own, slots[item + span]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    own = slots[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return own;
}

#endif
