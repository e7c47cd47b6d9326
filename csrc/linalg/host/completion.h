/* Restores the columns that a factorisation dropped as ill-conditioned, with the accuracy of QR.
 *
 * Rounding in H = X'WX hides the small residual of a nearly dependent column. A product X'(W(X v))
 * keeps it, because the terms of X v cancel in each row before anything is squared. So one such
 * product for each dropped column replaces a QR factorisation of all the rows. */
#ifndef GS_LINALG_HOST_COMPLETION_H
#define GS_LINALG_HOST_COMPLETION_H

#include "linalg/host/factorisation.h"

typedef struct {
    const double *matrix; /* H, as it was factored */
    /* Computes H v from the rows. */
    gs_status (*multiply)(void *context, const double *vector, double *product, gs_call *call);
    void *context;
    double epsilon; /* the relative rounding error of that arithmetic */
    /* NULL, or the norm of the error in each column of X, if it is more than the arithmetic's. */
    const double *noises;
} gs_gram_source;

/* `count` vectors v, one a row, for which X v is rounding error. */
typedef struct {
    size_t count;
    double *vectors;
} gs_null_basis;

/* A column stays dropped if its entry on the diagonal is 0. Unless `null` is NULL, so does one
 * whose residual is within the rounding error, and it gives a vector of `null`, in `arena`. */
gs_status gs_complete(gs_factorisation *f, const gs_gram_source *source, gs_null_basis *null,
                      gs_arena *arena, gs_call *call);

/* Removes from a vector what the kept columns explain of X v. */
gs_status gs_refine_null_vector(const gs_factorisation *f, const gs_gram_source *source,
                                double *vector, gs_call *call);

/* The norm of X v, if its terms did not cancel. */
double gs_uncancelled_norm(const gs_factorisation *f, const double *vector);

#endif
