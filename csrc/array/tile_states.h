/* The fold states (kernels/math/folds.h) of the lines of a tile (tiles.h), for *_simd.c files. They
 * are a struct of arrays, so that a loop across the lines vectorises. */
#ifndef GS_ARRAY_TILE_STATES_H
#define GS_ARRAY_TILE_STATES_H

#include "array/tiles.h"
#include "base/system.h"
#include "kernels/math/finalize.h"

_Static_assert(sizeof(gs_fold_state) <= GS_STATE_BYTES,
               "GS_STATE_BYTES must be enough for a state");

typedef struct {
    _Alignas(GS_ALIGNMENT) total accumulator[GS_TILE_LINES];
    number value[GS_TILE_LINES];
    int64_t count[GS_TILE_LINES];
} gs_fold_states;

GS_INLINE gs_fold_state gs_get_state(const gs_fold_states *states, size_t i) {
    return (gs_fold_state){states->accumulator[i], states->value[i], states->count[i]};
}

GS_INLINE void gs_set_state(gs_fold_states *states, size_t i, gs_fold_state state) {
    states->accumulator[i] = state.accumulator;
    states->value[i] = state.value;
    states->count[i] = state.count;
}

/* The address of the stored state of one chunk of a line. */
GS_INLINE gs_fold_state *gs_chunk_state(const gs_tiling *tiling, size_t line, size_t chunk) {
    return (gs_fold_state *)tiling->states + chunk * gs_line_count(&tiling->fold_plan->lines) +
           line;
}

#endif
