/* Stirling's error by its asymptotic series. A small x is first increased, using the recurrence
 * gamma(x + 1) = x gamma(x). */
#include "models/glm/families/stirling.h"

#include <math.h>

#include "base/size.h"

gs_derivatives gs_stirling_error(double x) {
    static const double series[] = {1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                                    1. / 1188, -691. / 360360, 1. / 156};
    double raised = x, product = 1;
    gs_derivatives s = {0};
    while (raised < 12) { /* from 12 on, the series is accurate to rounding */
        product *= raised;
        s.d1 -= 1 / raised;
        s.neg_d2 -= 1 / (raised * raised);
        raised++;
    }
    double inverse = 1 / raised, power = inverse;
    if (raised != x) {
        s.value = (raised - 0.5) * log(raised) - (x - 0.5) * log(x) - (raised - x) - log(product);
        s.d1 += log(raised / x) + (1 / x - inverse) / 2;
        s.neg_d2 += 1 / x - inverse + (1 / (x * x) - inverse * inverse) / 2;
    }
    for (size_t k = 0; k < GS_COUNT(series); k++, power *= inverse * inverse) {
        double term = series[k] * power, order = 2 * (double)k + 1;
        s.value += term;
        s.d1 -= order * term * inverse;
        s.neg_d2 -= order * (order + 1) * term * inverse * inverse;
    }
    return s;
}

double gs_compute_factorial_excess(double y) {
    return y > 0 ? gs_stirling_error(y).value + log(y) / 2 + GS_HALF_LOG_TWO_PI : 0;
}

void gs_factorial_table_init(gs_factorial_table *table) {
    for (int y = 0; y < GS_TABULATED_FACTORIALS; y++)
        table->excess[y] = gs_compute_factorial_excess(y);
}
