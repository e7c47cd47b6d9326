/* Parameters that are positive, ordered or bounded, as functions of unconstrained ones. */
#ifndef GS_INFER_SUPPORT_H
#define GS_INFER_SUPPORT_H

#include <stddef.h>

typedef enum {
    GS_UNCONSTRAINED, /* x = u */
    GS_POSITIVE,      /* x = exp u */
    GS_ORDERED,       /* x[i] = x[i - 1] + exp u[i] */
    GS_BOUNDED,       /* x = upper / (1 + exp -u) */
} gs_support_kind;

typedef struct {
    gs_support_kind kind;
    double upper;
} gs_support;

/* A search that would start past an upper bound starts at this fraction of it. */
#define GS_NEAR_UPPER 0.99

/* Sets x from u, and returns the log of the Jacobian's determinant, without its constant. */
double gs_constrain(const gs_support *supports, size_t n, const double *u, double *x);

/* Replaces x by u. */
void gs_unconstrain(const gs_support *supports, size_t n, double *x);

/* Replaces a gradient with respect to x by that with respect to u. */
void gs_unconstrain_gradient(const gs_support *supports, size_t n, const double *u,
                             double *gradient);

/* Adds the gradient of what gs_constrain returns. */
void gs_add_jacobian_gradient(const gs_support *supports, size_t n, const double *u,
                              double *gradient);

#endif
