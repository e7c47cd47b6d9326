/* Host allocations that are checked once and freed together.
 *
 *     gs_arena arena = {0};
 *     double *a = gs_arena_doubles(&arena, n), *b = gs_arena_doubles(&arena, n);
 *     gs_status status = gs_arena_check(&arena, call);
 *     ...
 *     gs_arena_free(&arena);
 */
#ifndef GS_BASE_ARENA_H
#define GS_BASE_ARENA_H

#include <stddef.h>

#include "base/call.h"

typedef struct {
    struct gs_arena_block *blocks;
    size_t refused; /* bytes of the first allocation that failed, or 0 */
} gs_arena;

/* Zeroed and aligned for any SIMD type. NULL on failure, which gs_arena_check then reports. */
void *gs_arena_take(gs_arena *arena, size_t count, size_t size);

/* The same, but not zeroed. */
void *gs_arena_take_raw(gs_arena *arena, size_t count, size_t size);

static inline double *gs_arena_doubles(gs_arena *arena, size_t count) {
    return gs_arena_take(arena, count, sizeof(double));
}

gs_status gs_arena_check(const gs_arena *arena, gs_call *call);

/* The arena itself may live in one of its own blocks. */
void gs_arena_free(gs_arena *arena);

#endif
