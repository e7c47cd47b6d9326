/* The table of GLM families. A family is a distribution with a link. Both back ends and Python
 * take their families from this table. */
#ifndef GS_MATH_GLM_FAMILIES_H
#define GS_MATH_GLM_FAMILIES_H

#include "kernels/math/glm/bernoulli.h"
#include "kernels/math/glm/binomial.h"
#include "kernels/math/glm/gamma.h"
#include "kernels/math/glm/gaussian.h"
#include "kernels/math/glm/multinomial.h"
#include "kernels/math/glm/negative_binomial.h"
#include "kernels/math/glm/ordinal.h"
#include "kernels/math/glm/poisson.h"
#include "kernels/math/glm/tweedie.h"

/* ENTRY(descriptor, link, row function, kind of row). The descriptors are in
 * csrc/models/glm/families/, and the kinds are explained in csrc/models/glm/family.h. The first
 * entry of a distribution has its default link. */
#define GS_FAMILIES(ENTRY)                                                                         \
    ENTRY(gs_gaussian, GS_LINK_IDENTITY, gs_gaussian_identity_row, GS_PLAIN_ROW)                   \
    ENTRY(gs_gaussian, GS_LINK_LOG, gs_gaussian_log_row, GS_PLAIN_ROW)                             \
    ENTRY(gs_bernoulli, GS_LINK_LOGIT, gs_bernoulli_logit_row, GS_PLAIN_ROW)                       \
    ENTRY(gs_bernoulli, GS_LINK_PROBIT, gs_bernoulli_probit_row, GS_PLAIN_ROW)                     \
    ENTRY(gs_bernoulli, GS_LINK_CLOGLOG, gs_bernoulli_cloglog_row, GS_PLAIN_ROW)                   \
    ENTRY(gs_bernoulli, GS_LINK_LOG, gs_bernoulli_log_row, GS_PLAIN_ROW)                           \
    ENTRY(gs_bernoulli, GS_LINK_IDENTITY, gs_bernoulli_identity_row, GS_PLAIN_ROW)                 \
    ENTRY(gs_binomial, GS_LINK_LOGIT, gs_binomial_logit_row, GS_TRIALS_ROW)                        \
    ENTRY(gs_binomial, GS_LINK_PROBIT, gs_binomial_probit_row, GS_TRIALS_ROW)                      \
    ENTRY(gs_binomial, GS_LINK_CLOGLOG, gs_binomial_cloglog_row, GS_TRIALS_ROW)                    \
    ENTRY(gs_binomial, GS_LINK_LOG, gs_binomial_log_row, GS_TRIALS_ROW)                            \
    ENTRY(gs_binomial, GS_LINK_IDENTITY, gs_binomial_identity_row, GS_TRIALS_ROW)                  \
    ENTRY(gs_poisson, GS_LINK_LOG, gs_poisson_log_row, GS_PLAIN_ROW)                               \
    ENTRY(gs_poisson, GS_LINK_IDENTITY, gs_poisson_identity_row, GS_PLAIN_ROW)                     \
    ENTRY(gs_negative_binomial, GS_LINK_LOG, gs_negative_binomial_log_row, GS_AUX_ROW)             \
    ENTRY(gs_gamma, GS_LINK_LOG, gs_gamma_log_row, GS_PLAIN_ROW)                                   \
    ENTRY(gs_gamma, GS_LINK_INVERSE, gs_gamma_inverse_row, GS_PLAIN_ROW)                           \
    ENTRY(gs_tweedie, GS_LINK_LOG, gs_tweedie_log_row, GS_PLAIN_ROW)                               \
    ENTRY(gs_ordinal, GS_LINK_LOGIT, gs_ordinal_logit_row, GS_CUTPOINT_ROW)                        \
    ENTRY(gs_ordinal, GS_LINK_PROBIT, gs_ordinal_probit_row, GS_CUTPOINT_ROW)

/* ENTRY(descriptor, link), for the families that have a linear predictor for each class. They have
 * no row function: each back end loops over the classes. */
#define GS_SOFTMAX_FAMILIES(ENTRY) ENTRY(gs_multinomial, GS_LINK_LOGIT)

#endif
