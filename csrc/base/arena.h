/* Arenas: host allocations that are checked for failure once and freed together.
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
    size_t failed_bytes; /* size of the first allocation that failed, or 0 */
} gs_arena;

/* Returns zeroed memory, aligned for any SIMD type. Returns NULL on failure, which gs_arena_check
 * then reports. */
void *gs_arena_alloc(gs_arena *arena, size_t count, size_t size);

/* Like gs_arena_alloc, but does not zero the memory. */
void *gs_arena_alloc_raw(gs_arena *arena, size_t count, size_t size);

static inline double *gs_arena_doubles(gs_arena *arena, size_t count) {
    return gs_arena_alloc(arena, count, sizeof(double));
}

/* Returns GS_ERROR_MEMORY if any allocation from the arena has failed. */
gs_status gs_arena_check(const gs_arena *arena, gs_call *call);

/* Frees every allocation. The gs_arena itself may be stored in one of them. */
void gs_arena_free(gs_arena *arena);

#endif
