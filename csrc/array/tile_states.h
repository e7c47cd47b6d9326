/* The states of a tile's lines, for *_simd.c files. Each field has an array of its own, so that a
 * loop across the lines vectorises. */
#ifndef GS_ARRAY_TILE_STATES_H
#define GS_ARRAY_TILE_STATES_H

#include "array/tiles.h"
#include "base/system.h"
#include "kernels/math/finalize.h"

_Static_assert(sizeof(gs_state) <= GS_STATE_BYTES, "room is made for states by GS_STATE_BYTES");

typedef struct {
    _Alignas(GS_ALIGNMENT) total wide[GS_TILE_LINES];
    number level[GS_TILE_LINES];
    int64_t count[GS_TILE_LINES];
} gs_states;

GS_INLINE gs_state gs_get_state(const gs_states *states, size_t i) {
    return (gs_state){states->wide[i], states->level[i], states->count[i]};
}

GS_INLINE void gs_set_state(gs_states *states, size_t i, gs_state state) {
    states->wide[i] = state.wide;
    states->level[i] = state.level;
    states->count[i] = state.count;
}

/* Where the tiling keeps the state of one part of a line. */
GS_INLINE gs_state *gs_kept_state(const gs_tiling *tiling, size_t line, size_t part) {
    return (gs_state *)tiling->states + part * gs_line_count(&tiling->folding->lines) + line;
}

#endif
