#include "models/glm/family.h"

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "kernels/math/glm/families.h"
#include "kernels/math/glm/multinomial.h"

#define DESCRIBE(distribution, link, row) {distribution, link, #row},

const gs_family gs_families[] = {GS_FAMILIES(DESCRIBE){GS_MULTINOMIAL, GS_LINK_LOGIT, NULL}};
const size_t gs_family_count = GS_COUNT(gs_families);

const char *gs_family_name(const gs_family *family) {
    static const char *const names[] = {[GS_GAUSSIAN] = "gaussian",
                                        [GS_BERNOULLI] = "bernoulli",
                                        [GS_BINOMIAL] = "binomial",
                                        [GS_POISSON] = "poisson",
                                        [GS_NEGATIVE_BINOMIAL] = "negative_binomial",
                                        [GS_GAMMA] = "gamma",
                                        [GS_TWEEDIE] = "tweedie",
                                        [GS_ORDINAL] = "ordinal",
                                        [GS_MULTINOMIAL] = "multinomial"};
    return names[family->distribution];
}

/* A step toward infinity divides a row's chance of error by e. In a normal tail that takes a move
 * of 1 / eta, and in the upper tail of cloglog one of exp(-eta). */
static const struct {
    const char *name;
    double min_escape;
} links[] = {[GS_LINK_IDENTITY] = {"identity", INFINITY},
             [GS_LINK_INVERSE] = {"inverse", INFINITY},
             [GS_LINK_LOG] = {"log", 0.3},
             [GS_LINK_LOGIT] = {"logit", 0.3},
             [GS_LINK_PROBIT] = {"probit", 0.03},
             [GS_LINK_CLOGLOG] = {"cloglog", 0.003}};

const char *gs_link_name(const gs_family *family) {
    return links[family->link].name;
}

double gs_min_escape(const gs_family *family) {
    return links[family->link].min_escape;
}

bool gs_is_canonical(const gs_family *family) {
    switch (family->distribution) {
    case GS_GAUSSIAN:
        return family->link == GS_LINK_IDENTITY;
    case GS_POISSON:
        return family->link == GS_LINK_LOG;
    case GS_GAMMA:
        return family->link == GS_LINK_INVERSE;
    default:
        return family->link == GS_LINK_LOGIT || family->distribution == GS_ORDINAL;
    }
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
    case GS_LINK_PROBIT: /* Polya's */
        return copysign(sqrt(-M_PI_2 * log(4 * mean * (1 - mean))), mean - 0.5);
    default:
        return log(mean / (1 - mean));
    }
}

static double mean_of(gs_link link, double eta) {
    switch (link) {
    case GS_LINK_IDENTITY:
        return eta;
    case GS_LINK_INVERSE:
        return 1 / eta;
    case GS_LINK_LOG:
        return exp(eta);
    case GS_LINK_CLOGLOG:
        return gs_cloglog_chances(eta).success.chance;
    case GS_LINK_PROBIT:
        return gs_probit_chances(eta).success.chance;
    default:
        return gs_logit_chances(eta).success.chance;
    }
}

static void ordinal_chances(gs_link link, double eta, const double *cuts, size_t classes,
                            double *chances) {
    for (size_t c = 0; c < classes; c++) {
        double lower = c > 0 ? cuts[c - 1] : -INFINITY;
        double upper = c + 1 < classes ? cuts[c] : INFINITY;
        gs_row_input in = {.eta = eta, .setting = upper - lower, .lower = lower, .upper = upper};
        chances[c] = exp(link == GS_LINK_LOGIT ? gs_ordinal_logit_row(in).value
                                               : gs_ordinal_probit_row(in).value);
    }
}

static void multinomial_chances(const double *eta, size_t classes, double *chances) {
    gs_softmax all = gs_softmax_start();
    for (size_t c = 1; c < classes; c++)
        all = gs_softmax_add(all, eta[c - 1], false);
    for (size_t c = 0; c < classes; c++)
        chances[c] = gs_softmax_chance(all, c > 0 ? eta[c - 1] : 0);
}

enum { TASK_ROWS = 4096 };

static void means_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const gs_means_query *q = context;
    gs_distribution distribution = q->family->distribution;
    for (size_t i = task * TASK_ROWS; i < gs_min((task + 1) * TASK_ROWS, q->sets * q->rows); i++)
        if (distribution == GS_MULTINOMIAL)
            multinomial_chances(q->eta + i * (q->classes - 1), q->classes,
                                q->means + i * q->classes);
        else if (distribution == GS_ORDINAL)
            ordinal_chances(q->family->link, q->eta[i], q->cuts + i / q->rows * (q->classes - 1),
                            q->classes, q->means + i * q->classes);
        else
            q->means[i] = mean_of(q->family->link, q->eta[i]);
}

gs_status gs_find_means(const gs_means_query *query, gs_call *call) {
    return gs_parallel(gs_divide_up(query->sets * query->rows, TASK_ROWS), means_task,
                       (void *)query, call);
}
