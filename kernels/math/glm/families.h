/* The table of GLM families that have one linear predictor. Both back ends are driven by it. */
#ifndef GS_MATH_GLM_FAMILIES_H
#define GS_MATH_GLM_FAMILIES_H

#include "kernels/math/glm/amounts.h"
#include "kernels/math/glm/binomial.h"
#include "kernels/math/glm/ordinal.h"

/* ENTRY(distribution, link, row), with each distribution's default link first. The first two are
 * named in csrc/models/glm/family.h. */
#define GS_FAMILIES(ENTRY)                                                                         \
    ENTRY(GS_GAUSSIAN, GS_LINK_IDENTITY, gs_gaussian_identity_row)                                 \
    ENTRY(GS_GAUSSIAN, GS_LINK_LOG, gs_gaussian_log_row)                                           \
    ENTRY(GS_BERNOULLI, GS_LINK_LOGIT, gs_bernoulli_logit_row)                                     \
    ENTRY(GS_BERNOULLI, GS_LINK_PROBIT, gs_bernoulli_probit_row)                                   \
    ENTRY(GS_BERNOULLI, GS_LINK_CLOGLOG, gs_bernoulli_cloglog_row)                                 \
    ENTRY(GS_BERNOULLI, GS_LINK_LOG, gs_bernoulli_log_row)                                         \
    ENTRY(GS_BINOMIAL, GS_LINK_LOGIT, gs_binomial_logit_row)                                       \
    ENTRY(GS_BINOMIAL, GS_LINK_PROBIT, gs_binomial_probit_row)                                     \
    ENTRY(GS_BINOMIAL, GS_LINK_CLOGLOG, gs_binomial_cloglog_row)                                   \
    ENTRY(GS_BINOMIAL, GS_LINK_LOG, gs_binomial_log_row)                                           \
    ENTRY(GS_POISSON, GS_LINK_LOG, gs_poisson_log_row)                                             \
    ENTRY(GS_POISSON, GS_LINK_IDENTITY, gs_poisson_identity_row)                                   \
    ENTRY(GS_NEGATIVE_BINOMIAL, GS_LINK_LOG, gs_negative_binomial_row)                             \
    ENTRY(GS_GAMMA, GS_LINK_LOG, gs_gamma_log_row)                                                 \
    ENTRY(GS_GAMMA, GS_LINK_INVERSE, gs_gamma_inverse_row)                                         \
    ENTRY(GS_TWEEDIE, GS_LINK_LOG, gs_tweedie_row)                                                 \
    ENTRY(GS_ORDINAL, GS_LINK_LOGIT, gs_ordinal_logit_row)                                         \
    ENTRY(GS_ORDINAL, GS_LINK_PROBIT, gs_ordinal_probit_row)

#endif
