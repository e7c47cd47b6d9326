/* The secular equation 1 + sum of z_i^2 / (d_i - x) = 0, whose roots are the eigenvalues of
 * diag(d) + z z'. For singular values, d and x are replaced by their squares.
 *
 * The poles d are in increasing order, and less than 4. A root is stored as its shift from the
 * nearer pole, its origin, so that its distance from every pole has full relative precision.
 */
#ifndef GS_KERNELS_LINALG_SECULAR_H
#define GS_KERNELS_LINALG_SECULAR_H

#include "kernels/linalg/householder.h"

/* An entry of the table of poles and roots, whose columns are listed in jobs.h. It needs `job` and
 * `table` in scope. */
#define ENTRY(column, i) table[(column)*job.poles + (i)]

GS_INLINE real gs_pole_gap(real a, real b, bool is_svd) {
    return (a - b) * (is_svd ? a + b : 1);
}

#define POLE_MINUS_ROOT(i, root)                                                                   \
    (gs_pole_gap(ENTRY(GS_POLE, i), ENTRY(GS_ORIGIN, root), job.is_svd) - ENTRY(GS_SHIFT, root))

#endif
