/* Storing L-BFGS corrections, and applying them to a gradient. */
#include "infer/optimize/lbfgs.h"

#include <string.h>

#include "linalg/host/dense.h"

gs_lbfgs gs_lbfgs_alloc(gs_arena *arena, size_t size) {
    gs_lbfgs lbfgs = {.size = size};
    lbfgs.s = gs_arena_doubles(arena, (GS_LBFGS_MEMORY + 1) * size);
    lbfgs.y = gs_arena_doubles(arena, (GS_LBFGS_MEMORY + 1) * size);
    return lbfgs;
}

void gs_lbfgs_add(gs_lbfgs *lbfgs, const double *point, const double *gradient,
                  const double *next_point, const double *next_gradient) {
    size_t n = lbfgs->size;
    double *s = lbfgs->s + lbfgs->count * n, *y = lbfgs->y + lbfgs->count * n;
    for (size_t j = 0; j < n; j++) {
        s[j] = next_point[j] - point[j];
        y[j] = gradient[j] - next_gradient[j];
    }
    if (!(gs_dot(s, y, n) > 0))
        return;
    if (lbfgs->count < GS_LBFGS_MEMORY) {
        lbfgs->count++;
        return;
    }
    memmove(lbfgs->s, lbfgs->s + n, GS_LBFGS_MEMORY * n * sizeof(double));
    memmove(lbfgs->y, lbfgs->y + n, GS_LBFGS_MEMORY * n * sizeof(double));
}

/* s'y / (y' inverse(H) y) for the latest step: how many times flatter the density is than the
 * factor's curvature H predicts. */
static double initial_scale(const gs_lbfgs *lbfgs, const gs_factor *factor) {
    size_t n = lbfgs->size, last = (lbfgs->count - 1) * n;
    double *solved = lbfgs->y + GS_LBFGS_MEMORY * n; /* the spare row */
    memcpy(solved, lbfgs->y + last, n * sizeof *solved);
    factor->ops->solve(factor, solved);
    return gs_dot(lbfgs->s + last, lbfgs->y + last, n) / gs_dot(solved, lbfgs->y + last, n);
}

void gs_lbfgs_solve(const gs_lbfgs *lbfgs, const gs_factor *factor, bool rescales,
                    double *gradient) {
    size_t n = lbfgs->size;
    double alpha[GS_LBFGS_MEMORY], s_dot_y[GS_LBFGS_MEMORY];
    for (size_t i = lbfgs->count; i-- > 0;) {
        const double *s = lbfgs->s + i * n, *y = lbfgs->y + i * n;
        s_dot_y[i] = gs_dot(s, y, n);
        alpha[i] = gs_dot(s, gradient, n) / s_dot_y[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] -= alpha[i] * y[j];
    }
    factor->ops->solve(factor, gradient);
    double scale = rescales && lbfgs->count ? initial_scale(lbfgs, factor) : 1;
    for (size_t j = 0; j < n; j++)
        gradient[j] *= scale;
    for (size_t i = 0; i < lbfgs->count; i++) {
        double coefficient = alpha[i] - gs_dot(lbfgs->y + i * n, gradient, n) / s_dot_y[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] += coefficient * lbfgs->s[i * n + j];
    }
}
