/* Tests the third derivatives of every family's row function: against differences, and against
 * mpmath where differences would be too coarse. */
#include <math.h>

#include "check.h"
#include "kernels/math/glm/families.h"
#include "models/glm/passes/terms.h"

/* The tests are compiled without GS_SIMD_SET_COUNT, and only the baseline is in every build. */
extern const gs_terms_loops gs_terms_loops_baseline_double;

#define LIST_ROW(distribution, link, row, kind) row,
static gs_row (*const row_functions[])(gs_row_input) = {GS_FAMILIES(LIST_ROW)};

static gs_row_input with_aux(const gs_family *family, gs_row_input in, double change) {
    in.parameter += change;
    in.upper += change;
    if (gs_has_aux_in_deviance(family))
        in.lower = log(in.parameter);
    return in;
}

/* The derivative of the weight along a direction in eta and aux, by differences of fourth order. */
static double weight_slope(const gs_family *family, gs_row_input in, double by_eta, double by_aux) {
    const double step = 2e-4, multiples[] = {-2, -1, 1, 2}, factors[] = {1, -8, 8, -1};
    double sum = 0;
    for (size_t i = 0; i < GS_COUNT(factors); i++) {
        gs_row_input moved = with_aux(family, in, multiples[i] * step * by_aux);
        moved.eta += multiples[i] * step * by_eta;
        sum += factors[i] * row_functions[family - gs_families](moved).weight;
    }
    return sum / (12 * step);
}

static double eta_of_row(const gs_family *family, size_t row) {
    double fraction = (double)row / GS_TILE_ROWS;
    if (gs_is_linear_probability(family))
        return 0.2 + 0.6 * fraction;
    if (gs_needs_negative_eta(family))
        return -0.2 - 6 * fraction;
    return gs_needs_positive_eta(family) ? 0.2 + 6 * fraction : 12 * fraction - 6;
}

static void check_family(const gs_family *family) {
    /* The gap, the lower cutpoint and the upper one, for each of three classes. */
    const double classes[] = {INFINITY, -INFINITY, -0.5, 1.25,    -0.5,
                              0.75,     INFINITY,  0.75, INFINITY};
    const double scalar[] = {1.5, log(1.5), 0};
    bool is_ordinal = gs_has_cutpoints(family);
    bool has_aux = is_ordinal || gs_has_aux_in_deviance(family);
    double y[GS_TILE_ROWS], trials[GS_TILE_ROWS], eta[GS_TILE_ROWS];
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        y[i] = (double)(i % 3) + (family->distribution == family_of("gamma")->distribution);
        trials[i] = 2;
        eta[i] = eta_of_row(family, i);
    }
    gs_glm_design design = {.family = family, .predictors = 1, .aux_count = is_ordinal ? 2 : 0};
    gs_tile_input input = {y, trials, eta, is_ordinal ? classes : scalar, NULL, 0};
    gs_tile_terms terms;
    gs_terms_loops_baseline_double.find_third(&design, &input, &terms);
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        const double *p = is_ordinal ? classes + GS_CLASS_PARAMETERS * (i % 3) : scalar;
        gs_row_input in = {y[i], trials[i], eta[i], p[0], p[1], p[2]};
        double tolerance = 1e-9 * (1 + fabs(terms.weight[i]));
        CHECK(fabs(terms.weight_d1[i] - weight_slope(family, in, 1, 0)) < tolerance);
        CHECK(!has_aux ||
              fabs(terms.weight_by_aux[i] - weight_slope(family, in, 0, 1)) < tolerance);
    }
}

/* The expected values are from mpmath.diff of the log-likelihood, with 60 digits. */
static void check_extremes(void) {
    const struct {
        gs_row (*function)(gs_row_input);
        gs_row_input in;
        double weight_d1, weight_by_aux;
    } cases[] = {
        {gs_bernoulli_logit_row, {.y = 1, .eta = 40}, -4.248354255e-18, 0},
        {gs_bernoulli_probit_row, {.y = 1, .eta = -40}, -3.10174404e-05, 0},
        {gs_bernoulli_probit_row, {.y = 1, .eta = 9}, -8.223818857e-17, 0},
        {gs_bernoulli_cloglog_row, {.y = 1, .eta = -40}, 2.124177128e-18, 0},
        {gs_bernoulli_log_row, {.y = 0, .eta = -1e-9}, 2e+27, 0},
        {gs_negative_binomial_log_row, {3, 0, 1, 1e9, log(1e9), 0}, 2.718281807, 6.623266681e-18},
        {gs_ordinal_logit_row, {0, 0, 30, 1e-9, 0, 1e-9}, -1.871524595e-13, 9.357622978e-14},
        {gs_ordinal_probit_row, {0, 0, 3, 1e-9, 0, 1e-9}, 2.5e-38, -1.666666667e-10},
        {gs_ordinal_probit_row, {0, 0, -20, 0.002, 0, 0.002}, -2.666460338e-12, -0.0003332799096},
        {gs_ordinal_probit_row, {0, 0, 30, 2, 0, 2}, 8.973521311e-05, -8.973521311e-05},
        {gs_ordinal_probit_row, {0, 0, -9, 0.5, 0, 0.5}, -0.0012421385, -0.01331308601},
    };
    for (size_t i = 0; i < GS_COUNT(cases); i++) {
        gs_row row = cases[i].function(cases[i].in);
        /* An ordinal row's weight_d1 is minus the sum of the derivatives by its two cutpoints. */
        double tolerance = 1e-8 * fabs(cases[i].weight_d1), by_aux = cases[i].weight_by_aux;
        CHECK(fabs(row.weight_d1 - cases[i].weight_d1) <= tolerance + 1e-12 * fabs(by_aux));
        CHECK(fabs(row.weight_by_aux - by_aux) <= 1e-8 * fabs(by_aux));
    }
}

void test_row_functions(void) {
    for (size_t i = 0; i < GS_COUNT(row_functions); i++)
        check_family(&gs_families[i]);
    check_extremes();
}
