/* The link functions, on the host and in float64. */
#ifndef GS_MODELS_GLM_LINK_H
#define GS_MODELS_GLM_LINK_H

#include <stdbool.h>

#include "models/glm/families/tails.h"

typedef enum {
    GS_NO_LINK,
    GS_LINK_IDENTITY,
    GS_LINK_INVERSE,
    GS_LINK_LOG,
    GS_LINK_LOGIT, /* the links of a probability come last */
    GS_LINK_PROBIT,
    GS_LINK_CLOGLOG,
} gs_link;

const char *gs_link_name(gs_link link);

/* Whether the link maps (0, 1) to the whole real line. */
static inline bool gs_is_probability_link(gs_link link) {
    return link >= GS_LINK_LOGIT;
}

/* Whether the linear predictor is free of the units of y. */
static inline bool gs_is_unitless_link(gs_link link) {
    return link >= GS_LINK_LOG;
}

/* The linear predictor that gives this mean. For probit it is an approximation. */
double gs_link_of(gs_link link, double mean);

/* The mean at this linear predictor. */
double gs_inverse_link(gs_link link, double eta);

/* A mean and 1 minus that mean, each with its log. A negative number has no valid log. */
typedef struct {
    gs_logged mean, complement;
} gs_mean;

gs_mean gs_mean_at(gs_link link, double eta);

/* Under separation, each Newton step moves some linear predictor by at least this much. It is
 * infinite for a link under which the estimates cannot run off to infinity. */
double gs_min_separation_step(gs_link link);

#endif
