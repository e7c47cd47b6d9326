/* The Cholesky factor eliminates the free coordinates, which leaves a small problem in the
 * cones. */
#include "infer/optimize/cone_step.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

/* Each is a share of the diagonal. The ridge keeps a flat direction's step finite. */
static const double ridge = 1e-7, max_damping = 1e3, min_pivot = 1e-13;

gs_cone_step gs_cone_step_new(const gs_cone_space *space, gs_arena *arena) {
    return (gs_cone_step){gs_local_frame_new(space, arena), gs_cone_spectrum_new(space, arena),
                          gs_arena_doubles(arena, space->size * space->size),
                          .step = gs_arena_doubles(arena, space->size)};
}

/* Replaces the cones' part of a gradient, whose entries are `stride` apart, by its local form. */
static void localise(const gs_local_frame *frame, double *gradient, size_t stride,
                     double *scratch) {
    for (size_t i = 0; i < frame->size; i++)
        scratch[i] = gradient[i * stride];
    for (size_t i = 0; i < frame->size; i++)
        gradient[i * stride] = gs_dot(frame->basis + i * frame->size, scratch, frame->size);
}

gs_status gs_factor_damped(const double *matrix, size_t n, const double *scales, double *factor,
                           double *damping, gs_call *call) {
    for (;;) {
        memcpy(factor, matrix, n * n * sizeof *matrix);
        for (size_t i = 0; i < n; i++)
            factor[i * n + i] += *damping * (fabs(matrix[i * n + i]) + scales[i]);
        GS_TRY(
            gs_cholesky(factor, n, *damping > 0 ? *damping / 8 / (1 + *damping) : min_pivot, call));
        size_t kept = 0;
        while (kept < n && !gs_is_dropped(factor, n, kept))
            kept++;
        if (kept == n || *damping > max_damping)
            return GS_OK;
        *damping = fmax(4 * *damping, GS_MIN_DAMPING);
    }
}

/* In local coordinates, one level of a factor gives a curvature of 1/2. */
static gs_status factor_curvature(gs_cone_step *s, const gs_cone_space *space,
                                  const double *curvature, gs_arena *arena, gs_call *call) {
    size_t n = space->size, free = space->free;
    double *local = gs_arena_alloc_raw(arena, n * n, sizeof *local),
           *scales = gs_arena_doubles(arena, n);
    GS_TRY(gs_arena_check(arena, call));
    memcpy(local, curvature, n * n * sizeof *curvature);
    for (size_t j = 0; j < n; j++)
        localise(&s->frame, local + free * n + j, n, s->step);
    for (size_t i = free; i < n; i++) {
        localise(&s->frame, local + i * n + free, 1, s->step);
        scales[i] = 1e-3;
        local[i * n + i] += ridge * (fabs(local[i * n + i]) + scales[i]);
    }
    double damping = 0;
    GS_TRY(gs_factor_damped(local, n, scales, s->factor, &damping, call));
    s->is_damped = damping > 0;
    return GS_OK;
}

/* Solves L' x = b for the entries from `first` up to `end`. The later ones of x are given. */
static void substitute_back(const double *l, size_t n, size_t first, size_t end, double *x) {
    for (size_t i = n; i-- > first;) {
        if (i < end)
            x[i] = gs_is_dropped(l, n, i) ? 0 : x[i] / l[i * n + i];
        for (size_t j = first; j < i && j < end; j++)
            x[j] -= l[i * n + j] * x[i];
    }
}

static gs_status solve(gs_cone_step *s, const gs_cone_space *space, const double *gradient,
                       gs_arena *arena, gs_call *call) {
    size_t n = space->size, free = space->free, k = n - free;
    double *schur = gs_arena_doubles(arena, k * k), *local = gs_arena_doubles(arena, k);
    GS_TRY(gs_arena_check(arena, call));
    const double *corner = s->factor + free * n + free;
    for (size_t i = 0; i < k; i++)
        for (size_t j = 0; j < k; j++)
            schur[i * k + j] = gs_dot(corner + i * n, corner + j * n, k);
    memcpy(s->step, gradient, n * sizeof *gradient);
    localise(&s->frame, s->step + free, 1, local);
    GS_TRY(gs_solve_rows(s->step, 1, s->factor, n, call));
    double square = gs_dot(s->step, s->step, free);
    substitute_back(s->factor, n, free, n, s->step);
    GS_TRY(gs_confine_step(space, &s->frame, schur, s->step + free, call));
    substitute_back(s->factor, n, 0, free, s->step);

    memcpy(local, s->step + free, k * sizeof *local);
    memset(s->step + free, 0, k * sizeof *local);
    s->max_local = 0;
    for (size_t i = 0; i < k; i++) {
        square += local[i] * gs_dot(schur + i * k, local, k);
        s->max_local = fmax(s->max_local, fabs(local[i]));
        gs_add_multiple(s->step + free, local[i], s->frame.basis + i * k, k);
    }
    s->distance = sqrt(fabs(square));
    return GS_OK;
}

gs_status gs_find_cone_step(gs_cone_step *step, const gs_cone_target *target,
                            const gs_cone_point *from, const double *curvature, gs_call *call) {
    gs_set_local_frame(&step->frame, &target->space, from->point, &step->scratch);
    gs_arena arena = {0};
    gs_status status = factor_curvature(step, &target->space, curvature, &arena, call);
    if (status == GS_OK)
        status = solve(step, &target->space, from->gradient, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_cone_error_root(const gs_cone_step *step, const gs_cone_space *space, double *root,
                             gs_call *call) {
    size_t n = space->size, free = space->free, k = n - free;
    gs_arena arena = {0};
    double *column = gs_arena_doubles(&arena, n);
    GS_TRY(gs_arena_check(&arena, call));
    memset(root, 0, k * k * sizeof *root);
    for (size_t j = 0; j < k; j++) {
        for (size_t i = 0; i < k; i++)
            column[free + i] = i == j;
        substitute_back(step->factor, n, free, n, column);
        for (size_t i = 0; i < k; i++)
            for (size_t a = 0; a < k; a++)
                root[a * k + j] += step->frame.basis[i * k + a] * column[free + i];
    }
    gs_arena_free(&arena);
    return GS_OK;
}
