/* Estimating the rounding errors of Newton's method, and evaluating trial points. */
#include "infer/optimize/newton_state.h"

#include <math.h>

/* The sum of each parameter's squared size in its own standard errors. Each parameter's term is
 * rounded before the terms cancel, so this scales the rounding error. */
static double point_size(const gs_newton_state *s) {
    double size = 0;
    for (size_t j = 0; j < s->n; j++) {
        double entry = s->best->point[j] - (j == 0 ? s->target->origin : 0);
        size += entry * entry * s->factor->ops->diagonal(s->factor, j);
    }
    return size;
}

double gs_value_size(const gs_newton_state *s) {
    return fabs(s->best->value) + s->target->rows * gs_newton_unit(s);
}

double gs_value_noise(const gs_newton_state *s) {
    double epsilon = s->target->epsilon, size = point_size(s);
    return 4 * epsilon * (gs_value_size(s) + sqrt(size * gs_newton_unit(s)) + epsilon * size);
}

double gs_decrement_floor(const gs_newton_state *s) {
    double solve = s->factor->is_damped || s->options->lasso
                       ? 0
                       : s->factor->amplification * gs_newton_unit(s);
    double size = gs_value_size(s) + point_size(s) + (isfinite(solve) ? solve : 0);
    return 16 * s->target->epsilon * s->target->epsilon * size;
}

double gs_decrement_goal(const gs_newton_state *s) {
    return fmax(s->options->tolerance * s->options->tolerance * gs_newton_unit(s),
                gs_decrement_floor(s));
}

/* It is summed by terms, as the change may be far below the rounding error of the whole penalty. */
double gs_lasso_cost(const gs_newton_state *s, double length) {
    double cost = 0;
    for (size_t j = 0; s->options->lasso && j < s->n; j++) {
        double old = s->best->point[j], change = length * s->step[j];
        double rise = old * (old + change) > 0 ? (old > 0 ? change : -change)
                                               : fabs(old + change) - fabs(old);
        cost += s->options->lasso[j] * rise;
    }
    return cost;
}

gs_status gs_evaluate_along(gs_newton_state *s, const double *direction, double length,
                            double *value, gs_call *call) {
    for (size_t j = 0; j < s->n; j++)
        s->trial[j] = s->best->point[j] + length * direction[j];
    return s->target->evaluate(s->target->model, 1, s->trial, value, s->trial_gradient, call);
}
