/* The secular equation 1 + sum of z_i^2 / (d_i - x) = 0, whose roots are the eigenvalues of
 * diag(d) + z z'. For singular values, d and x stand for their squares.
 *
 * The poles d rise, and are below 4. A root is kept as its shift from the nearer pole, so that its
 * distance from every pole is known to full relative precision. */
#ifndef GS_KERNELS_LINALG_SECULAR_H
#define GS_KERNELS_LINALG_SECULAR_H

#include "kernels/linalg/householder.h"

/* For code in which `job` and `table` are in scope. */
#define ENTRY(column, i) table[(column)*job.poles + (i)]

GS_INLINE real gs_pole_gap(real a, real b, bool of_squares) {
    return (a - b) * (of_squares ? a + b : 1);
}

#define POLE_LESS_ROOT(i, root)                                                                    \
    (gs_pole_gap(ENTRY(GS_POLE, i), ENTRY(GS_ORIGIN, root), job.of_squares) - ENTRY(GS_SHIFT, root))

#endif
