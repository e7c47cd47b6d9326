/* Parameters that are positive or ordered, as functions of unconstrained ones. */
#ifndef GS_INFER_SUPPORT_H
#define GS_INFER_SUPPORT_H

#include <stddef.h>

typedef enum {
    GS_UNCONSTRAINED, /* x = u */
    GS_POSITIVE,      /* x = exp u */
    GS_ORDERED,       /* x[i] = x[i - 1] + exp u[i] */
} gs_support;

/* Sets x from u, and returns the log of the Jacobian's determinant. That log's derivative with
 * respect to each u is 1, or 0 for GS_UNCONSTRAINED. */
double gs_constrain(const gs_support *supports, size_t n, const double *u, double *x);

/* Replaces x by u. */
void gs_unconstrain(const gs_support *supports, size_t n, double *x);

/* Replaces a gradient with respect to x by that with respect to u. */
void gs_unconstrain_gradient(const gs_support *supports, size_t n, const double *u,
                             double *gradient);

#endif
