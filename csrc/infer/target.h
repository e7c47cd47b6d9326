/* All that optimisers and samplers know of a model: a log density with its derivatives. */
#ifndef GS_INFER_TARGET_H
#define GS_INFER_TARGET_H

#include <math.h>
#include <stddef.h>

#include "base/call.h"

typedef struct {
    size_t size;
    double epsilon;        /* the relative rounding error of the model's arithmetic */
    double rank_tolerance; /* the share of the curvature's diagonal below which a pivot is noise */
    double origin;         /* that arithmetic sees the first parameter less this */
    double rows;           /* the terms of the density */
    bool has_dispersion;   /* the value is -deviance / 2, in units that its own size must give */
    bool is_exact;         /* `curvature` is minus the Hessian, and not a stand-in for it */
    bool is_costly;        /* `curvature` costs many evaluations */
    bool has_no_boundary;  /* it is smooth around any maximum */
    void *model;

    /* `count` points at once, one a row, sharing each pass over the data. The value is -inf or NaN
     * where the density is 0. */
    gs_status (*evaluate)(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call);

    /* Positive semi-definite. */
    gs_status (*curvature)(void *model, const double *point, double *matrix, gs_call *call);

    /* Optional: the curvature's lower triangular factor, found without squaring its condition. */
    gs_status (*factor)(void *model, const double *point, double *factor, gs_call *call);

    /* For samplers: the `size` numbers to record for a point. */
    void (*report)(void *model, const double *point, double *draw);
} gs_target;

/* d'Hd for a step d of one standard error, near a point that has this value. */
static inline double gs_unit_decrement(const gs_target *target, double value) {
    return target->has_dispersion ? 2 * fabs(value) / target->rows : 1;
}

#endif
