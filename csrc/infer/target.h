/* All that optimisers and samplers know of a model: a concave log density with its derivatives. */
#ifndef GS_INFER_TARGET_H
#define GS_INFER_TARGET_H

#include <stddef.h>

#include "base/call.h"

typedef struct {
    size_t size;
    double epsilon;        /* the relative rounding error of the model's arithmetic */
    double rank_tolerance; /* the share of the curvature's diagonal below which a pivot is noise */
    double unit_travel;    /* d'Rd, by start's R, of a step d that moves one row's predictor by 1 */
    void *model;

    /* `count` points at once, one a row, sharing each pass over the data. */
    gs_status (*evaluate)(void *model, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call);

    /* Minus the Hessian. */
    gs_status (*curvature)(void *model, const double *point, double *matrix, gs_call *call);

    /* A point to start from, and a curvature that fits there roughly and is singular only in
     * directions along which the density is constant. */
    gs_status (*start)(void *model, double *point, double *matrix, gs_call *call);
} gs_target;

#endif
