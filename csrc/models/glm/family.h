/* The host's view of the families: distributions, links, and the pairs that have a row function. */
#ifndef GS_MODELS_GLM_FAMILY_H
#define GS_MODELS_GLM_FAMILY_H

#include <stddef.h>

#include "base/call.h"

typedef enum {
    GS_GAUSSIAN,
    GS_BERNOULLI, /* a binomial with no `trials`, which is cheaper */
    GS_BINOMIAL,
    GS_POISSON,
    GS_NEGATIVE_BINOMIAL,
    GS_GAMMA,
    GS_TWEEDIE,
    GS_ORDINAL,
    GS_MULTINOMIAL,
} gs_distribution;

typedef enum {
    GS_LINK_IDENTITY,
    GS_LINK_INVERSE,
    GS_LINK_LOG,
    GS_LINK_LOGIT,
    GS_LINK_PROBIT,
    GS_LINK_CLOGLOG,
} gs_link;

typedef struct {
    gs_distribution distribution;
    gs_link link;
    const char *row_function; /* by name, for the kernels; NULL for the multinomial */
} gs_family;

/* Those of kernels/math/glm/families.h in its order, then the multinomial. */
extern const gs_family gs_families[];
extern const size_t gs_family_count;

const char *gs_family_name(const gs_family *family);
const char *gs_link_name(const gs_family *family);

static inline bool gs_is_binomial(const gs_family *family) {
    return family->distribution == GS_BERNOULLI || family->distribution == GS_BINOMIAL;
}

static inline bool gs_has_classes(const gs_family *family) {
    return family->distribution == GS_ORDINAL || family->distribution == GS_MULTINOMIAL;
}

/* It has a last parameter that is positive: sigma, or a shape. */
static inline bool gs_has_shape(const gs_family *family) {
    return family->distribution == GS_GAUSSIAN || family->distribution == GS_GAMMA ||
           family->distribution == GS_NEGATIVE_BINOMIAL;
}

/* Its variance is known only up to a factor. */
static inline bool gs_has_dispersion(const gs_family *family) {
    return family->distribution == GS_GAUSSIAN || family->distribution == GS_GAMMA ||
           family->distribution == GS_TWEEDIE;
}

/* Its maximum may lie on a wall, where some mean is about to become impossible. */
static inline bool gs_has_wall(const gs_family *family) {
    return gs_is_binomial(family)
               ? family->link == GS_LINK_LOG
               : family->distribution == GS_POISSON && family->link == GS_LINK_IDENTITY;
}

/* Its observed and expected information are the same. */
bool gs_is_canonical(const gs_family *family);

/* The least that a Newton step on the way to infinity moves a linear predictor, or infinity if the
 * link has no such way. */
double gs_min_escape(const gs_family *family);

/* The linear predictor that gives this mean. Probit's is approximate. */
double gs_link_of(gs_link link, double mean);

/* Means for `sets` of `rows` linear predictors. A family with classes gives each class's chance,
 * and an ordinal one has cutpoints for each set. */
typedef struct {
    const gs_family *family;
    size_t sets, rows, classes;
    const double *eta, *cuts;
    double *means;
} gs_means_query;

gs_status gs_find_means(const gs_means_query *query, gs_call *call);

#endif
