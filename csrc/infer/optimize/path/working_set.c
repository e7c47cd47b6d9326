/* Gathers the screened parameters' subproblem, and keeps the matrix up to date. */
#include "infer/optimize/path/working_set.h"

#include <math.h>
#include <string.h>

#include "infer/optimize/lasso.h"
#include "linalg/host/dense.h"

static gs_status find_step(gs_path_search *p, gs_arena *arena, gs_call *call) {
    gs_newton_state *s = &p->state;
    const gs_working_set *set = &p->set;
    size_t count = 0, *screened = p->face; /* positions in the set */
    for (size_t a = 0; a < set->count; a++)
        if (gs_path_pressure(p, set->members[a]) > p->screening)
            screened[count++] = a;
    double *matrix = gs_arena_alloc_raw(arena, count * (count + 4), sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    double *gradient = matrix + count * count, *point = gradient + count, *lasso = point + count,
           *step = lasso + count;
    /* Damping keeps rounding from sending the step far along a flat direction. */
    double damping = fmax(1e-12, 4 * s->target->epsilon);
    for (size_t a = 0; a < count; a++) {
        size_t j = set->members[screened[a]];
        const double *row = set->matrix + screened[a] * set->count;
        for (size_t b = 0; b < count; b++)
            matrix[a * count + b] = row[screened[b]];
        matrix[a * count + a] += damping * row[screened[a]] + p->ridge[j];
        gradient[a] = gs_path_gradient(p, j);
        point[a] = p->best.point[j];
        lasso[a] = p->lasso[j];
    }
    GS_TRY(gs_lasso_step(&(gs_lasso){count, matrix, gradient, point, lasso}, step, call));
    memset(s->step, 0, s->n * sizeof(double));
    for (size_t a = 0; a < count; a++)
        s->step[set->members[screened[a]]] = step[a];
    memcpy(p->direction, s->step, s->n * sizeof(double));
    s->decrement = gs_dot(gradient, step, count) - gs_lasso_cost(s, 1);
    return GS_OK;
}

gs_status gs_working_set_step(gs_path_search *search, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = find_step(search, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* H += y y' / s'y - H s s' H / s'Hs, for the step s and the fall y in the gradient. */
void gs_working_set_learn(gs_path_search *p) {
    const gs_newton_state *state = &p->state;
    size_t n = p->set.count;
    double *s = p->direction, *y = state->scratch, *product = p->face_pairs.s;
    for (size_t a = 0; a < n; a++) {
        size_t j = p->set.members[a];
        s[a] = state->step[j];
        y[a] = state->gradient[j] - state->trial_gradient[j];
    }
    for (size_t a = 0; a < n; a++)
        product[a] = gs_fast_dot(p->set.matrix + a * n, s, n);
    double measured = gs_dot(s, y, n), assumed = gs_dot(s, product, n);
    for (size_t a = 0; measured > 0 && assumed > 0 && a < n; a++) {
        gs_add_multiple(p->set.matrix + a * n, y[a] / measured, y, n);
        gs_add_multiple(p->set.matrix + a * n, -product[a] / assumed, product, n);
    }
}
