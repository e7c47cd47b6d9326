/* A positive semi-definite matrix H that is known only by its diagonal and its products. */
#ifndef GS_INFER_OPERATOR_H
#define GS_INFER_OPERATOR_H

#include "base/arena.h"

/* Groups of parameters along whose sum H is 0: adding one number to a whole group changes nothing.
 * A group's members have the same penalties. */
typedef struct {
    size_t count, size;
    const size_t *members; /* `size` for each group */
} gs_ties;

typedef struct {
    size_t size;
    const double *diagonal; /* may be approximate */
    void *context;
    gs_status (*multiply)(void *context, const double *x, double *product, gs_call *call);
    gs_ties ties;
} gs_operator;

/* What approximates the inverse of H + ridge, over some rows and columns. */
typedef struct {
    const double *inverses; /* of the diagonal, or 0 for a parameter that takes no part */
    const double *ridge;    /* may be NULL */
    double min_ridge;       /* relative to the diagonal: a smaller ridge is only for rounding */
} gs_jacobi;

/* Applies Jacobi's preconditioner, plus the inverse of the slight curvature that a ridge gives a
 * whole group of ties. Returns the dot product of the residual and the result. */
double gs_apply_jacobi(const gs_operator *h, gs_jacobi preconditioner, const double *residual,
                       double *result);

typedef struct {
    const bool *is_free; /* NULL, or the rows and columns that take part; x is 0 in the others */
    const double *ridge; /* NULL, or what is added to the diagonal */
    double reduction;    /* stop when the squared residual has fallen to this fraction */
    size_t max_products;
} gs_solve_options;

/* Replaces b by a solution of (H + ridge) x = b, by conjugate gradients. */
gs_status gs_operator_solve(const gs_operator *h, gs_solve_options options, double *b,
                            gs_call *call);

/* Computes trace(inverse(H + ridge) H) over the free rows and columns. With no ridge, that is their
 * rank, and a pivot below `rank_tolerance` times its diagonal entry counts as 0.
 *
 * It is exact for up to GS_MAX_EXACT_TRACE free parameters. For more, it is Hutchinson's estimate
 * from a few fixed random vectors. That has no error for a parameter that is orthogonal to the
 * others, nor, with no ridge, for one that is linearly independent of them. */
enum { GS_MAX_EXACT_TRACE = 200 };
gs_status gs_effective_size(const gs_operator *h, const bool *is_free, const double *ridge,
                            double rank_tolerance, double *size, gs_call *call);

#endif
