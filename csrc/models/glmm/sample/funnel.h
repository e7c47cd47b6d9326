/* A change of variables that makes the coefficients' spread independent of the groups' variances.
 *
 * With few levels, the variance of the intercept is nearly the group's over their number, and that
 * is uncertain by a large factor. No fixed metric suits such a funnel. So a few directions of the
 * fixed part's point are scaled about a centre, each by a factor s with
 *
 *     1 / s^2 = floor + (1 - floor) / (base + the sum of weight * variance),
 *
 * over the variances of the whitened columns of groups with few levels. s is 1 at the centre. */
#ifndef GS_MODELS_GLMM_SAMPLE_FUNNEL_H
#define GS_MODELS_GLMM_SAMPLE_FUNNEL_H

#include "models/glmm/sample/effects.h"

enum { GS_MAX_FUNNELS = 16 };

/* A row of a root, whose square is a variance. */
typedef struct {
    size_t first, length;
    double variance; /* at the centre */
} gs_root_row;

/* A zeroed struct changes nothing. */
typedef struct {
    size_t size, count, row_count;
    gs_root_row *rows;
    double *centre;
    double *directions, *duals; /* one a row; their products form the identity */
    double *weights;            /* a row for each direction */
    double floors[GS_MAX_FUNNELS], bases[GS_MAX_FUNNELS];
} gs_funnel;

typedef struct {
    const gs_effects *effects;
    size_t size;
    const double *centre, *roots;
    /* Writes the curvature at the centre, with other roots. */
    gs_status (*curvature)(void *context, const double *roots, double *matrix, gs_call *call);
    void *context;
} gs_funnel_input;

/* The funnel lives in `arena`. */
gs_status gs_find_funnel(gs_funnel *funnel, const gs_funnel_input *input, gs_arena *arena,
                         gs_call *call);

/* Widens `point`, which starts as a copy of `narrow`. Returns the log of the Jacobian's
 * determinant. */
double gs_widen(const gs_funnel *funnel, const double *roots, const double *narrow, double *point);

/* Turns a gradient by the point into one by `narrow`, and adds to that by the roots. Both then
 * include the Jacobian's. */
void gs_narrow_gradient(const gs_funnel *funnel, const double *roots, const double *narrow,
                        double *gradient, double *by_roots);

#endif
