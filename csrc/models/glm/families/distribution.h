/* The descriptor of a distribution: all that the host and Python know about it. Each distribution's
 * file in this folder fills one in. The deviance and its derivatives, which also run on the device,
 * are in the file of the same name in kernels/math/glm/.
 *
 * A row's log-likelihood is split in three, and the descriptor supplies all but the deviance:
 *
 *     precision(aux) * -deviance / 2  +  saturated_term(key, aux)  +  saturated_constant(y)
 *
 * A field that does not apply is left out, so it is 0, false or NULL. */
#ifndef GS_MODELS_GLM_FAMILIES_DISTRIBUTION_H
#define GS_MODELS_GLM_FAMILIES_DISTRIBUTION_H

#include "infer/prior/prior.h"
#include "models/glm/families/stirling.h"
#include "models/glm/link.h"

typedef enum { GS_REAL_MEAN, GS_POSITIVE_MEAN, GS_PROBABILITY_MEAN } gs_mean_range;

/* One row's outcome, with its trials and variance weight. Each of those is 1 if the model has none.
 */
typedef struct {
    double y, trials, weight;
} gs_observation;

/* A positive auxiliary parameter that follows the coefficients, such as sigma or a shape. */
typedef struct {
    const char *name;

    /* 1 / dispersion. NULL means 1. */
    gs_derivatives (*precision)(double aux);

    /* The part of a row's saturated log-likelihood that depends on the parameter. It may depend on
     * the row only through one number of 0 or more, the key, so that rows with equal keys are
     * counted together. With no `saturated_key`, every key is 1. `shared` is the result of
     * `shared_term`, if there is one, which is computed once for all the keys. */
    gs_derivatives (*saturated_term)(double key, double aux, gs_derivatives shared);
    double (*saturated_key)(const gs_observation *row);
    gs_derivatives (*shared_term)(double aux);

    /* A rough starting value, and the default prior given that value. `sd_y` is 0 unless the mean
     * is real or the link is the identity. */
    double (*start)(double sd_y, double mean_weight);
    gs_prior (*default_prior)(double start);

    /* For a parameter that sets the dispersion: its value at the dispersion deviance / n. If that
     * value is the maximum-likelihood estimate, `standard_error` gives its error. Otherwise
     * `standard_error` is NULL, and Newton's method starts from that value. */
    double (*from_dispersion)(double dispersion);
    double (*standard_error)(double estimate, double observations);

    /* For a parameter that the deviance depends on: the name of the distribution that is its limit
     * at infinity, and the value beyond which the two cannot be told apart. */
    const char *limit;
    double (*max_value)(double mean_y);
} gs_scalar_aux;

/* One row's fitted distribution. `precision` is its weight over the dispersion, and `parameter` is
 * the power of the variance, or else the scalar auxiliary parameter. */
typedef struct {
    gs_mean mean;
    double trials, precision, parameter;
} gs_tails_input;

/* What a simulated outcome depends on. `value` is the mean, or in a second step the first draw. */
typedef struct {
    double value, aux, trials, weight;
} gs_draw_input;

enum { GS_MAX_DRAW_STEPS = 2, GS_MAX_DRAW_ARGUMENTS = 2 };

/* One call of a method of numpy.random.Generator. */
typedef struct {
    const char *method;
    const char *argument_types; /* a NumPy type code for each: "d" is float64, and "q" int64 */
    void (*write_arguments)(gs_draw_input in, double *arguments);
} gs_draw_step;

typedef struct {
    const char *name;
    /* For the one-trial case of another distribution, the other distribution's name, which is what
     * users see. */
    const char *one_trial_of;

    /* NULL if y is in the support, else the words that complete "y must be". With no function, any
     * finite y will do, or for a family with classes the number of any class. */
    const char *(*check_y)(const gs_observation *row, double power);
    bool is_count; /* y and the trials should be whole numbers, but fractions can be fitted */

    gs_mean_range mean_range;
    /* The variance function V(mu), for starting values. A family with classes needs none. */
    double (*variance)(double mean, double power);
    bool has_dispersion;    /* the variance is V(mu) times an unknown factor */
    bool has_power;         /* the user gives the power of the variance function, 1 or more */
    bool is_quasi;          /* only the deviance is computed, so there is no likelihood */
    bool has_squared_error; /* the deviance is (y - mu)^2 */

    /* The part of a row's saturated log-likelihood that depends on no parameter. The table is for
     * gs_factorial_excess. */
    double (*saturated_constant)(const gs_observation *row, const gs_factorial_table *table);
    const gs_scalar_aux *aux;

    /* The link under which the observed information equals the expected. */
    gs_link canonical_link;
    /* Whether the log-likelihood is concave in eta. NULL means that it always is. */
    bool (*is_concave)(gs_link link, double power);
    /* For Firth's method under the canonical link: the derivative by eta of log(working weight). */
    double (*log_weight_d1)(double eta);
    /* NULL, or if the maximum may lie on the boundary of the possible means under this link, the
     * words that complete "some row's fitted". The row function of such a link takes the size of a
     * log barrier as its parameter. */
    const char *(*boundary_text)(gs_link link);

    /* The distribution function, for quantile residuals. Without a dispersion, y is a count that
     * is the sum of `precision` outcomes. The result is NaN at a power that has no formula. */
    gs_tails (*tails)(double y, const gs_tails_input *in);

    /* How to simulate an outcome. A family with classes needs no steps. */
    gs_draw_step draw[GS_MAX_DRAW_STEPS];
} gs_distribution;

/* A `check_y` for outcomes of 0 or more. */
static inline const char *gs_check_non_negative(const gs_observation *row, double power) {
    (void)power;
    return row->y >= 0 ? NULL : "0 or more";
}

/* A `default_prior` for a shape. The half-Cauchy's heavy tail allows data with next to no spread.
 */
static inline gs_prior gs_default_shape_prior(double start) {
    return (gs_prior){
        .kind = GS_PRIOR_STUDENT, .is_positive = true, .scale = 10 * start, .shape = 1};
}

#endif
