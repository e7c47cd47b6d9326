/* Solves with one dense front, by the loops that serve a whole tree. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_SOLVE_H
#define GS_LINALG_SPARSE_SUPERNODAL_SOLVE_H

#include "linalg/sparse/supernodal/front.h"

/* With L for the triangle of a factored front, replaces b by inverse(L L') b, or by inverse(L)' b
 * if `is_root`. It has `f.width` rows of `width` values. */
gs_status gs_solve_front(gs_front f, bool is_root, size_t width, double *b, gs_call *call);

#endif
