/* The U-turn test of two stretches of a trajectory that are being joined, on both back ends. */
#ifndef GS_KERNELS_MCMC_U_TURN_H
#define GS_KERNELS_MCMC_U_TURN_H

#include "kernels/math/real.h"

#define GS_MAX_DEPTH 10

/* The joined stretch has turned back unless all these dot products are positive. */
#define GS_U_TURN_PRODUCTS 6

/* One coordinate of a stretch's momenta. */
typedef struct {
    real first, last, sum;
} gs_momenta;

/* Adds one coordinate's terms. The three pairs test the whole, the earlier stretch with the later's
 * first point, and the later with the earlier's last. */
GS_INLINE void gs_add_u_turn_terms(gs_momenta earlier, gs_momenta later, real *products) {
    products[0] += earlier.first * (earlier.sum + later.sum);
    products[1] += later.last * (earlier.sum + later.sum);
    products[2] += earlier.first * (earlier.sum + later.first);
    products[3] += later.first * (earlier.sum + later.first);
    products[4] += earlier.last * (later.sum + earlier.last);
    products[5] += later.last * (later.sum + earlier.last);
}

#endif
