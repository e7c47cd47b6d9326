/* Adaptive Gauss-Hermite quadrature, for a model with one effect for each level of one group. The
 * levels are then independent. Each one's nodes are centred at its mode, and scaled by its
 * conditional standard deviation. */
#ifndef GS_MODELS_GLMM_QUADRATURE_H
#define GS_MODELS_GLMM_QUADRATURE_H

#include "models/glmm/mode.h"

typedef struct {
    const gs_mode_search *search;
    size_t count;
    /* For the standard normal density. A log weight includes half its node's square. */
    double nodes[GS_MAX_QUADRATURE_POINTS], log_weights[GS_MAX_QUADRATURE_POINTS];

    /* For each level: the log of its integral, less that of the Laplace approximation's factors. */
    double *log_integrals;
    /* The integral's derivatives by its nodes' centre, and by the log of their scale. The Laplace
     * approximation has 0 and 1. */
    double *by_centre, *by_scale;
    double *effects, *values, *scores; /* scratch */
} gs_quadrature;

gs_status gs_quadrature_init(gs_quadrature *quadrature, const gs_mode_search *search,
                             gs_call *call);

/* After gs_find_mode: computes what stands in for the search's `value`. */
gs_status gs_integrate_levels(const gs_quadrature *quadrature, double *value, gs_call *call);

/* Then begins the rows' gradients with their posterior mean scores, and finds the derivatives.
 * `square` receives what stands in for the sum of r^2 in information.h. */
gs_status gs_average_levels(const gs_quadrature *quadrature, double *square, gs_call *call);

#endif
