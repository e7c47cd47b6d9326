/* A linear map that costs O(n): each output is a multiple of one input, except for one output that
 * may combine them all. Centring and scaling columns changes coefficients in just this way. */
#ifndef GS_LINALG_MAP_H
#define GS_LINALG_MAP_H

#include "base/arena.h"

typedef struct {
    size_t inputs, outputs;
    size_t *source; /* output i is factor[i] times input source[i], */
    double *factor;
    size_t dense; /* plus, if i is this one, the inputs weighted by `row` */
    double *row;
} gs_map;

/* The zero map. Check the arena before filling it in. */
gs_map gs_map_take(gs_arena *arena, size_t inputs, size_t outputs);

/* y = M x. The dense output is summed in twice the working precision, as its terms may cancel. */
void gs_map_apply(const gs_map *map, const double *x, double *y);

/* x = M' y: how a gradient comes back. */
void gs_map_pull(const gs_map *map, const double *y, double *x);

/* x = M' Y M for symmetric Y: how a Hessian comes back. Y is destroyed. */
gs_status gs_map_pull_matrix(const gs_map *map, double *y, double *x, gs_call *call);

#endif
