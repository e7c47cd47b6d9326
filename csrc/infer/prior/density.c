/* The log densities of the priors. */
#include "infer/prior/density.h"

#include <math.h>

static gs_prior_terms beta_terms(double z, double a, double b) {
    /* A number can round to an end, where the density may be infinite. */
    if (!(z > 0 && z < 1))
        return (gs_prior_terms){-INFINITY, 0, 0};
    double rest = 1 - z;
    return (gs_prior_terms){(a - 1) * log(z) + (b - 1) * log1p(-z), (a - 1) / z - (b - 1) / rest,
                            fmax(a - 1, 0) / (z * z) + fmax(b - 1, 0) / (rest * rest)};
}

gs_prior_terms gs_scaled_prior_terms(const gs_prior *prior, double scaled) {
    double z = scaled - prior->location / prior->scale, shape = prior->shape;
    switch (prior->kind) {
    case GS_PRIOR_NORMAL:
        return (gs_prior_terms){-z * z / 2, -z, 1};
    case GS_PRIOR_STUDENT: {
        double weight = (shape + 1) / (shape + z * z);
        return (gs_prior_terms){-(shape + 1) / 2 * log1p(z * z / shape), -weight * z, weight};
    }
    case GS_PRIOR_GAMMA:
        return (gs_prior_terms){(shape - 1) * log(z) - z, (shape - 1) / z - 1,
                                fmax(shape - 1, 0) / (z * z)};
    case GS_PRIOR_LAPLACE:
        return (gs_prior_terms){-fabs(z), (z < 0) - (z > 0), 1 / hypot(1, z)};
    case GS_PRIOR_HYPERBOLIC: {
        double distance = hypot(1, z);
        return (gs_prior_terms){-distance, -z / distance, 1 / distance};
    }
    case GS_PRIOR_BETA:
        return beta_terms(z, shape, prior->second_shape);
    default:
        return (gs_prior_terms){0, 0, 0};
    }
}
