/* A log-likelihood over a space with cones (cones.h), and a point at which it was evaluated. */
#ifndef GS_INFER_OPTIMIZE_CONE_TARGET_H
#define GS_INFER_OPTIMIZE_CONE_TARGET_H

#include <stdint.h>

#include "infer/optimize/cones.h"

#define GS_BASE_POINT SIZE_MAX

typedef struct {
    gs_cone_space space;
    bool is_costly; /* an evaluation takes milliseconds, so the search should spare them */
    double noise;   /* the rounding error of a value, beyond that of its own digits */
    void *context;

    /* The value is -infinity at a point that is not possible. */
    gs_status (*value)(void *context, const double *point, double *value, gs_call *call);
    /* The gradient at the point of the last value, which must have been finite. */
    gs_status (*gradient)(void *context, double *gradient, gs_call *call);
    /* Writes a full matrix that approximates minus the Hessian at the point of the last gradient.
     * Unless the point `has_moved_far`, entries that are costly may stay as they are. */
    gs_status (*curvature)(void *context, const double *point, const double *gradient,
                           bool has_moved_far, double *matrix, gs_call *call);
    /* Tells that the last gradient was at GS_BASE_POINT, or `step` along a numbered direction from
     * there. The target can thus differentiate other quantities too. */
    gs_status (*observe)(void *context, size_t direction, double step, gs_call *call);

    /* At the point of the last gradient, `shortcut` writes a close approximation to minus the
     * Hessian of the first `shortcut_size` coordinates, which may be none. It is used only if
     * differences confirm it, and those directions are then not observed. */
    size_t shortcut_size;
    gs_status (*shortcut)(void *context, double *matrix, gs_call *call);
} gs_cone_target;

typedef struct {
    double *point, *gradient, value;
    size_t *ranks;
} gs_cone_point;

static inline gs_cone_point gs_cone_point_new(const gs_cone_space *space, gs_arena *arena) {
    return (gs_cone_point){gs_arena_doubles(arena, space->size),
                           gs_arena_doubles(arena, space->size), 0,
                           gs_arena_alloc(arena, space->count, sizeof(size_t))};
}

#endif
