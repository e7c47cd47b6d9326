/* Parameters that are positive or ordered, as functions of ones that are free. */
#ifndef GS_INFER_SUPPORT_H
#define GS_INFER_SUPPORT_H

#include <stddef.h>

typedef enum {
    GS_UNCONSTRAINED, /* x = u */
    GS_POSITIVE,      /* x = exp u */
    GS_ORDERED,       /* x = the one before + exp u */
} gs_support;

/* Gives the log of the Jacobian's determinant. Its derivative by each u is 1, or 0 if
 * GS_UNCONSTRAINED.
 */
double gs_constrain(const gs_support *supports, size_t n, const double *u, double *x);

/* In place. */
void gs_unconstrain(const gs_support *supports, size_t n, double *x);

/* Replaces a gradient by x with that by u. */
void gs_support_pull(const gs_support *supports, size_t n, const double *u, double *gradient);

#endif
