/* The spectra of random walks on a line, in closed form. */
#ifndef GS_MODELS_CAR_WALKS_H
#define GS_MODELS_CAR_WALKS_H

#include <stddef.h>

#include "base/call.h"

/* For Q = D'D, where D takes differences of order 1 or 2 from n values. The eigenvalues rise, and
 * the first `order` are exactly 0. `vectors` gets one eigenvector after another. */
gs_status gs_walk_spectrum(size_t order, size_t n, double *values, double *vectors, gs_call *call);

#endif
