/* A family is a distribution with a link. The rest of the GLM code tests a family's traits with the
 * functions here, and never tests for a particular distribution. */
#ifndef GS_MODELS_GLM_FAMILY_H
#define GS_MODELS_GLM_FAMILY_H

#include <stddef.h>

#include "base/call.h"
#include "models/glm/families/distribution.h"

/* What a row's deviance depends on, besides y. The loops over rows are compiled for each kind. */
typedef enum {
    GS_PLAIN_ROW,    /* one linear predictor */
    GS_TRIALS_ROW,   /* one predictor, and the row's trials */
    GS_AUX_ROW,      /* one predictor, and the distribution's scalar auxiliary parameter */
    GS_CUTPOINT_ROW, /* one predictor, and the cutpoints on either side of the row's class */
    GS_SOFTMAX_ROW,  /* a linear predictor for each class after the first */
} gs_row_kind;

typedef struct {
    const gs_distribution *distribution;
    gs_link link;
    gs_row_kind row_kind;
    const char *row_function; /* its name, for the kernels; NULL for GS_SOFTMAX_ROW */
} gs_family;

/* The entries of kernels/math/glm/families.h, in order. */
extern const gs_family gs_families[];
extern const size_t gs_family_count;

/* The name that users see. */
static inline const char *gs_family_name(const gs_family *family) {
    const gs_distribution *distribution = family->distribution;
    return distribution->one_trial_of ? distribution->one_trial_of : distribution->name;
}

static inline bool gs_has_trials(const gs_family *family) {
    return family->row_kind == GS_TRIALS_ROW;
}

static inline bool gs_has_cutpoints(const gs_family *family) {
    return family->row_kind == GS_CUTPOINT_ROW;
}

static inline bool gs_has_class_predictors(const gs_family *family) {
    return family->row_kind == GS_SOFTMAX_ROW;
}

/* Whether y is the number of a class. */
static inline bool gs_has_classes(const gs_family *family) {
    return gs_has_cutpoints(family) || gs_has_class_predictors(family);
}

/* Whether the last parameter is a positive scalar, such as sigma or a shape. */
static inline bool gs_has_scalar_aux(const gs_family *family) {
    return family->distribution->aux != NULL;
}

/* Whether the deviance depends on the scalar auxiliary parameter, so that the coefficients'
 * estimates do too. */
static inline bool gs_has_aux_in_deviance(const gs_family *family) {
    return family->row_kind == GS_AUX_ROW;
}

/* Whether the variance is known only up to a factor. */
static inline bool gs_has_dispersion(const gs_family *family) {
    return family->distribution->has_dispersion;
}

static inline bool gs_has_real_mean(const gs_family *family) {
    return family->distribution->mean_range == GS_REAL_MEAN;
}

static inline bool gs_has_probability_mean(const gs_family *family) {
    return family->distribution->mean_range == GS_PROBABILITY_MEAN;
}

/* Whether only a linear predictor below 0 gives a possible mean. */
static inline bool gs_needs_negative_eta(const gs_family *family) {
    return gs_has_probability_mean(family) && family->link == GS_LINK_LOG;
}

/* Whether only a linear predictor above 0 gives a possible mean. */
static inline bool gs_needs_positive_eta(const gs_family *family) {
    return !gs_has_real_mean(family) && !gs_is_unitless_link(family->link);
}

/* Whether the linear predictor is itself a probability, and so must also be below 1. */
static inline bool gs_is_linear_probability(const gs_family *family) {
    return gs_has_probability_mean(family) && family->link == GS_LINK_IDENTITY;
}

static inline bool gs_has_edge(const gs_family *family) {
    return gs_needs_negative_eta(family) || gs_needs_positive_eta(family);
}

/* As in gs_distribution. */
static inline const char *gs_boundary_text(const gs_family *family) {
    const gs_distribution *distribution = family->distribution;
    return distribution->boundary_text ? distribution->boundary_text(family->link) : NULL;
}

/* Whether the maximum may lie on the boundary of the possible means. */
static inline bool gs_has_boundary(const gs_family *family) {
    return gs_boundary_text(family) != NULL;
}

/* Whether the observed information equals the expected. With cutpoints, the observed is always used
 * in place of the expected. */
static inline bool gs_is_canonical(const gs_family *family) {
    return family->link == family->distribution->canonical_link || gs_has_cutpoints(family);
}

/* Whether Firth's bias reduction is available. */
static inline bool gs_has_firth(const gs_family *family) {
    return family->distribution->log_weight_d1 && gs_is_canonical(family);
}

/* A request to gs_find_means, for the means of `sets` sets of `rows` rows from their linear
 * predictors. For a family with classes they are the probabilities of each class. Each set has its
 * own cutpoints, if any. */
typedef struct {
    const gs_family *family;
    size_t sets, rows, classes;
    const double *eta, *cutpoints;
    double *means;
} gs_means_query;

gs_status gs_find_means(const gs_means_query *query, gs_call *call);

#endif
