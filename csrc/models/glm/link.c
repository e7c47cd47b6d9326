/* The names, values and inverses of the link functions. */
#include "models/glm/link.h"

#include <math.h>

#include "kernels/math/glm/links.h"

/* Under separation, a Newton step divides a row's probability of the wrong outcome by e. In a
 * normal tail that moves eta by 1 / eta, and in the upper tail of cloglog by exp(-eta). */
static const struct {
    const char *name;
    double min_separation_step;
} links[] = {[GS_LINK_IDENTITY] = {"identity", INFINITY},
             [GS_LINK_INVERSE] = {"inverse", INFINITY},
             [GS_LINK_LOG] = {"log", 0.3},
             [GS_LINK_LOGIT] = {"logit", 0.3},
             [GS_LINK_PROBIT] = {"probit", 0.03},
             [GS_LINK_CLOGLOG] = {"cloglog", 0.003}};

const char *gs_link_name(gs_link link) {
    return links[link].name;
}

double gs_min_separation_step(gs_link link) {
    return links[link].min_separation_step;
}

double gs_link_of(gs_link link, double mean) {
    switch (link) {
    case GS_LINK_IDENTITY:
        return mean;
    case GS_LINK_INVERSE:
        return 1 / mean;
    case GS_LINK_LOG:
        return log(mean);
    case GS_LINK_CLOGLOG:
        return log(-log1p(-mean));
    case GS_LINK_PROBIT: /* Polya's approximation */
        return copysign(sqrt(-M_PI_2 * log(4 * mean * (1 - mean))), mean - 0.5);
    default:
        return log(mean / (1 - mean));
    }
}

static gs_probabilities probabilities(gs_link link, double eta) {
    switch (link) {
    case GS_LINK_IDENTITY:
        return gs_identity_probabilities(eta);
    case GS_LINK_INVERSE:
        return gs_identity_probabilities(1 / eta);
    case GS_LINK_LOG:
        return gs_log_probabilities(eta);
    case GS_LINK_CLOGLOG:
        return gs_cloglog_probabilities(eta);
    case GS_LINK_PROBIT:
        return gs_probit_probabilities(eta);
    default:
        return gs_logit_probabilities(eta);
    }
}

gs_mean gs_mean_at(gs_link link, double eta) {
    gs_probabilities both = probabilities(link, eta);
    return (gs_mean){{both.success.p, both.success.log}, {both.failure.p, both.failure.log}};
}

double gs_inverse_link(gs_link link, double eta) {
    switch (link) {
    case GS_LINK_IDENTITY:
        return eta;
    case GS_LINK_INVERSE:
        return 1 / eta;
    case GS_LINK_LOG:
        return exp(eta);
    default:
        return probabilities(link, eta).success.p;
    }
}
