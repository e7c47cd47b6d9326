/* All that optimisers and samplers know of a model: a log density with its derivatives. */
#ifndef GS_INFER_TARGET_H
#define GS_INFER_TARGET_H

#include <math.h>
#include <stddef.h>

#include "linalg/host/factorisation.h"

typedef struct {
    size_t size;
    size_t reported;       /* how many numbers `report` writes, or 0 for `size` */
    double epsilon;        /* the relative rounding error of the model's arithmetic */
    double rank_tolerance; /* a Cholesky pivot below this times its diagonal entry is noise */
    double origin;         /* the model subtracts this from the first parameter before rounding */
    double rows;           /* the number of terms that the density sums */
    bool has_dispersion;   /* the value is -deviance / 2, not divided by the dispersion */
    bool is_exact;         /* `curvature` is minus the Hessian, and not a stand-in for it */
    bool is_costly;        /* `curvature` costs many evaluations */
    bool has_no_boundary;  /* no maximum can lie on the edge of the density's domain */
    void *model;

    /* Computes the log density and its gradient at `count` points, one a row, which share each pass
     * over the data. A value is -inf or NaN where the density is 0. */
    gs_status (*evaluate)(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call);

    /* The next two are needed only with dense_factor.h. `curvature` gives minus the Hessian, or a
     * positive semi-definite stand-in for it, as a full matrix. */
    gs_status (*curvature)(void *model, const double *point, double *matrix, gs_call *call);

    /* Optional. Replaces the factorisation of `matrix`, the curvature at this point, by one that is
     * free of the errors of forming the curvature, which squares the condition number. */
    gs_status (*improve_factor)(void *model, const double *point, double *matrix,
                                gs_factorisation *factorisation, gs_call *call);

    /* For samplers: the numbers to record for a point. */
    void (*report)(void *model, const double *point, double *draw);
} gs_target;

static inline size_t gs_reported_size(const gs_target *target) {
    return target->reported ? target->reported : target->size;
}

/* d'Hd for a step d of one standard error, near a point that has this value. With a dispersion,
 * d'Hd is the dispersion's estimate, deviance / rows. */
static inline double gs_unit_decrement(const gs_target *target, double value) {
    return target->has_dispersion ? 2 * fabs(value) / target->rows : 1;
}

#endif
