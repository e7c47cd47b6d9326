/* Solving for the step of lasso.h. Coordinate descent finds which parameters are zero, and the
 * others' signs. It converges slowly where columns are correlated, so the nonzero ones are then
 * solved for together. */
#include "infer/optimize/lasso.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

enum { SWEEPS = 8, MAX_ROUNDS = 200 };

typedef struct {
    const gs_lasso *lasso;
    double *solution; /* point + step */
    double *gradient; /* of the quadratic, at the solution */
    size_t *active;
    double *matrix, *move;
} descent;

static void move_to(descent *d, size_t j, double value) {
    size_t n = d->lasso->size;
    double change = value - d->solution[j];
    d->solution[j] = value;
    for (size_t k = 0; change != 0 && k < n; k++)
        d->gradient[k] -= d->lasso->curvature[j * n + k] * change;
}

static int sign_of(double x) {
    return (x > 0) - (x < 0);
}

/* Says whether any penalised parameter changed its sign. */
static bool sweep(descent *d) {
    const gs_lasso *lasso = d->lasso;
    bool changed = false;
    for (size_t j = 0, n = lasso->size; j < n; j++) {
        double diagonal = lasso->curvature[j * n + j],
               partial_gradient = d->gradient[j] + diagonal * d->solution[j];
        double excess = fabs(partial_gradient) - lasso->penalties[j];
        double best =
            excess > 0 && diagonal > 0 ? copysign(excess, partial_gradient) / diagonal : 0;
        changed |= lasso->penalties[j] > 0 && sign_of(best) != sign_of(d->solution[j]);
        move_to(d, j, best);
    }
    return changed;
}

/* Moves toward the best point that has the present signs, until one of them would change. */
static gs_status solve_active(descent *d, bool *arrived, gs_call *call) {
    const gs_lasso *lasso = d->lasso;
    size_t count = 0, n = lasso->size;
    for (size_t j = 0; j < n; j++)
        if (d->solution[j] != 0 || lasso->penalties[j] == 0)
            d->active[count++] = j;
    for (size_t a = 0; a < count; a++) {
        size_t j = d->active[a];
        d->move[a] = d->gradient[j] - lasso->penalties[j] * sign_of(d->solution[j]);
        for (size_t b = 0; b <= a; b++)
            d->matrix[a * count + b] = lasso->curvature[j * n + d->active[b]];
        /* With dependent columns, this sends the move along the flat direction, to where a sign
         * changes. */
        d->matrix[a * count + a] *= 1 + 1e-12;
    }
    GS_TRY(gs_cholesky(d->matrix, count, 0, call));
    gs_cholesky_solve(d->matrix, count, d->move);

    double length = 1;
    size_t first_to_zero = count;
    for (size_t a = 0; a < count; a++) {
        double to_zero = -d->solution[d->active[a]] / d->move[a];
        if (lasso->penalties[d->active[a]] > 0 && to_zero > 0 && to_zero < length) {
            length = to_zero;
            first_to_zero = a;
        }
    }
    for (size_t a = 0; a < count; a++)
        move_to(d, d->active[a],
                a == first_to_zero ? 0 : d->solution[d->active[a]] + length * d->move[a]);
    *arrived = first_to_zero == count;
    return gs_poll(call);
}

static gs_status descend(descent *d, gs_call *call) {
    bool arrived = false;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        bool changed = sweep(d);
        if (arrived && !changed)
            break;
        for (int i = 1; changed && i < SWEEPS; i++)
            changed = sweep(d);
        for (arrived = false; !arrived;) /* each early stop sets one parameter to 0 */
            GS_TRY(solve_active(d, &arrived, call));
    }
    return GS_OK;
}

gs_status gs_lasso_step(const gs_lasso *lasso, double *step, gs_call *call) {
    size_t n = lasso->size;
    gs_arena arena = {0};
    descent d = {.lasso = lasso, .solution = step};
    d.gradient = gs_arena_doubles(&arena, n);
    d.active = gs_arena_alloc(&arena, n, sizeof(size_t));
    d.matrix = gs_arena_doubles(&arena, n * n);
    d.move = gs_arena_doubles(&arena, n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK) {
        memcpy(step, lasso->point, n * sizeof *step);
        memcpy(d.gradient, lasso->gradient, n * sizeof *step);
        status = descend(&d, call);
        for (size_t j = 0; j < n; j++)
            step[j] -= lasso->point[j];
    }
    gs_arena_free(&arena);
    return status;
}
