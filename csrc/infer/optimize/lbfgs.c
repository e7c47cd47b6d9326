#include "infer/optimize/lbfgs.h"

#include <string.h>

#include "linalg/host/dense.h"

gs_lbfgs gs_secants_take(gs_arena *arena, size_t size) {
    gs_lbfgs secants = {.size = size};
    secants.moves = gs_arena_doubles(arena, (GS_MAX_SECANTS + 1) * size);
    secants.falls = gs_arena_doubles(arena, (GS_MAX_SECANTS + 1) * size);
    return secants;
}

void gs_secants_add(gs_lbfgs *secants, const double *point, const double *gradient,
                    const double *next_point, const double *next_gradient) {
    size_t n = secants->size;
    double *move = secants->moves + secants->count * n, *fall = secants->falls + secants->count * n;
    for (size_t j = 0; j < n; j++) {
        move[j] = next_point[j] - point[j];
        fall[j] = gradient[j] - next_gradient[j];
    }
    if (!(gs_dot(move, fall, n) > 0))
        return;
    if (secants->count < GS_MAX_SECANTS) {
        secants->count++;
        return;
    }
    memmove(secants->moves, secants->moves + n, GS_MAX_SECANTS * n * sizeof(double));
    memmove(secants->falls, secants->falls + n, GS_MAX_SECANTS * n * sizeof(double));
}

/* How much flatter than L L' the latest step found the density. */
static double flattening(const gs_lbfgs *secants, const double *l) {
    size_t n = secants->size, last = (secants->count - 1) * n;
    double *solved = secants->falls + GS_MAX_SECANTS * n; /* the spare row */
    memcpy(solved, secants->falls + last, n * sizeof *solved);
    gs_cholesky_solve(l, n, solved);
    return gs_dot(secants->moves + last, secants->falls + last, n) /
           gs_dot(solved, secants->falls + last, n);
}

void gs_secants_solve(const gs_lbfgs *secants, const double *l, bool rescales, double *gradient) {
    size_t n = secants->size;
    double shares[GS_MAX_SECANTS], bends[GS_MAX_SECANTS];
    for (size_t i = secants->count; i-- > 0;) {
        const double *move = secants->moves + i * n, *fall = secants->falls + i * n;
        bends[i] = gs_dot(move, fall, n);
        shares[i] = gs_dot(move, gradient, n) / bends[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] -= shares[i] * fall[j];
    }
    gs_cholesky_solve(l, n, gradient);
    double scale = rescales && secants->count ? flattening(secants, l) : 1;
    for (size_t j = 0; j < n; j++)
        gradient[j] *= scale;
    for (size_t i = 0; i < secants->count; i++) {
        double share = shares[i] - gs_dot(secants->falls + i * n, gradient, n) / bends[i];
        for (size_t j = 0; j < n; j++)
            gradient[j] += share * secants->moves[i * n + j];
    }
}
