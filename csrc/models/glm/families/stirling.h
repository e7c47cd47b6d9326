/* Log-gamma and log-factorial, less their leading terms. The saturated log-likelihoods are written
 * with these, as in Loader's saddle-point densities, so that no large terms cancel. */
#ifndef GS_MODELS_GLM_FAMILIES_STIRLING_H
#define GS_MODELS_GLM_FAMILIES_STIRLING_H

#include <stdbool.h>

#define GS_HALF_LOG_TWO_PI 0.9189385332046728

/* A function's value, its derivative, and minus its second derivative. */
typedef struct {
    double value, d1, neg_d2;
} gs_derivatives;

/* The error of Stirling's formula, log gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, for x > 0.
 */
gs_derivatives gs_stirling_error(double x);

/* The values of gs_factorial_excess at small whole numbers. */
enum { GS_TABULATED_FACTORIALS = 1024 };
typedef struct {
    double excess[GS_TABULATED_FACTORIALS];
} gs_factorial_table;

void gs_factorial_table_init(gs_factorial_table *table);

/* log(y!) - y log y + y, for y >= 0. */
double gs_compute_factorial_excess(double y);

/* gs_compute_factorial_excess(y), from the table if the table has y. The table may be NULL. */
static inline double gs_factorial_excess(double y, const gs_factorial_table *table) {
    bool is_tabulated = table && y < GS_TABULATED_FACTORIALS && y == (double)(int)y;
    return is_tabulated ? table->excess[(int)y] : gs_compute_factorial_excess(y);
}

#endif
