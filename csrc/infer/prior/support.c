/* The maps between constrained parameters x and unconstrained ones u. */
#include "infer/prior/support.h"

#include <math.h>

/* The log of the logistic function's derivative. */
static double log_logistic_slope(double u) {
    return -fabs(u) - 2 * log1p(exp(-fabs(u)));
}

double gs_constrain(const gs_support *supports, size_t n, const double *u, double *x) {
    double log_jacobian = 0;
    for (size_t i = 0; i < n; i++) {
        if (supports[i].kind == GS_UNCONSTRAINED) {
            x[i] = u[i];
        } else if (supports[i].kind == GS_BOUNDED) {
            x[i] = supports[i].upper / (1 + exp(-u[i]));
            log_jacobian += log_logistic_slope(u[i]);
        } else {
            x[i] = exp(u[i]);
            log_jacobian += u[i];
        }
        if (i > 0 && supports[i].kind == GS_ORDERED)
            x[i] += x[i - 1];
    }
    return log_jacobian;
}

void gs_unconstrain(const gs_support *supports, size_t n, double *x) {
    for (size_t i = n; i-- > 0;)
        if (supports[i].kind == GS_BOUNDED)
            x[i] = log(x[i] / (supports[i].upper - x[i]));
        else if (supports[i].kind != GS_UNCONSTRAINED)
            x[i] = log(i > 0 && supports[i].kind == GS_ORDERED ? x[i] - x[i - 1] : x[i]);
}

void gs_unconstrain_gradient(const gs_support *supports, size_t n, const double *u,
                             double *gradient) {
    for (size_t i = n; i-- > 0;) {
        if (i > 0 && supports[i].kind == GS_ORDERED)
            gradient[i - 1] += gradient[i];
        if (supports[i].kind == GS_BOUNDED)
            gradient[i] *= supports[i].upper * exp(log_logistic_slope(u[i]));
        else if (supports[i].kind != GS_UNCONSTRAINED)
            gradient[i] *= exp(u[i]);
    }
}

void gs_add_jacobian_gradient(const gs_support *supports, size_t n, const double *u,
                              double *gradient) {
    for (size_t i = 0; i < n; i++)
        gradient[i] +=
            supports[i].kind == GS_BOUNDED ? -tanh(u[i] / 2) : supports[i].kind != GS_UNCONSTRAINED;
}
