/* Checks kernels/math/elementary.h against libm's long double functions, for the including file's
 * `real`. */
#include "check.h"
#include "infer/random.h"
#include "kernels/math/elementary.h"

static double ulps_off(real actual, long double exact) {
    real rounded = (real)exact;
    if (!isfinite(rounded) || !isfinite(actual))
        return actual == rounded || (isnan(actual) && isnan(rounded)) ? 0 : INFINITY;
    real magnitude = gs_abs(rounded);
    return (double)(fabsl(actual - exact) / (gs_from_bits(gs_bits(magnitude) + 1) - magnitude));
}

static double worst_of_all(real x) {
    return fmax(fmax(ulps_off(gs_exp(x), expl(x)), ulps_off(gs_expm1(x), expm1l(x))),
                fmax(ulps_off(gs_log(x), logl(x)), ulps_off(gs_log1p(x), log1pl(x))));
}

static void check_elementary(void) {
    const real edges[] = {0, 1, 2, 800, GS_MIN_NORMAL, gs_from_bits(1), INFINITY, NAN};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++)
        CHECK(worst_of_all(edges[i]) <= 2 && worst_of_all(-edges[i]) <= 2);

    /* Random points spread over all exponents, over the range of exp, and around 0 and 1. */
    gs_random random = {1, 0, 0};
    double worst = 0;
    for (int i = 0; i < 100000; i++) {
        double u = 2 * gs_random_uniform(&random) - 1;
        real any = gs_from_bits((gs_real_bits)(fabs(u) * (double)gs_bits(INFINITY)));
        const real points[] = {any, -any, (real)(u * GS_EXP_LIMIT), (real)(2 * u)};
        for (size_t j = 0; j < sizeof points / sizeof *points; j++)
            worst = fmax(worst, worst_of_all(points[j]));
    }
    CHECK(worst <= 2);
}
