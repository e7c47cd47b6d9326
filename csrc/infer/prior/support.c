/* The maps between constrained parameters x and unconstrained ones u. */
#include "infer/prior/support.h"

#include <math.h>

double gs_constrain(const gs_support *supports, size_t n, const double *u, double *x) {
    double log_jacobian = 0;
    for (size_t i = 0; i < n; i++) {
        x[i] = supports[i] == GS_UNCONSTRAINED ? u[i] : exp(u[i]);
        log_jacobian += supports[i] == GS_UNCONSTRAINED ? 0 : u[i];
        if (i > 0 && supports[i] == GS_ORDERED)
            x[i] += x[i - 1];
    }
    return log_jacobian;
}

void gs_unconstrain(const gs_support *supports, size_t n, double *x) {
    for (size_t i = n; i-- > 0;)
        if (supports[i] != GS_UNCONSTRAINED)
            x[i] = log(i > 0 && supports[i] == GS_ORDERED ? x[i] - x[i - 1] : x[i]);
}

void gs_unconstrain_gradient(const gs_support *supports, size_t n, const double *u,
                             double *gradient) {
    for (size_t i = n; i-- > 0;) {
        if (i > 0 && supports[i] == GS_ORDERED)
            gradient[i - 1] += gradient[i];
        if (supports[i] != GS_UNCONSTRAINED)
            gradient[i] *= exp(u[i]);
    }
}
