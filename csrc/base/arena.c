#include "base/arena.h"

#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

struct gs_arena_block {
    struct gs_arena_block *next;
};

static void *take(gs_arena *arena, size_t bytes, bool zeroed) {
    if (arena->refused)
        return NULL;
    struct gs_arena_block *block = NULL;
    if (bytes < PTRDIFF_MAX / 2) {
        size_t all = sizeof *block + GS_ALIGNMENT + bytes;
        block = zeroed ? calloc(1, all) : malloc(all);
    }
    if (!block) {
        arena->refused = gs_max(bytes, 1);
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    char *start = (char *)(block + 1);
    size_t before = GS_ALIGNMENT - (uintptr_t)start % GS_ALIGNMENT;
    /* Otherwise the padding would hide a short overrun from the sanitizer. */
    ASAN_POISON_MEMORY_REGION(start, before);
    ASAN_POISON_MEMORY_REGION(start + before + bytes, GS_ALIGNMENT - before);
    return start + before;
}

void *gs_arena_take(gs_arena *arena, size_t count, size_t size) {
    return take(arena, gs_size_product(count, size), true);
}

void *gs_arena_take_raw(gs_arena *arena, size_t count, size_t size) {
    return take(arena, gs_size_product(count, size), false);
}

gs_status gs_arena_check(const gs_arena *arena, gs_call *call) {
    if (!arena->refused)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_MEMORY, "cannot allocate %zu bytes of host memory",
                   arena->refused);
}

void gs_arena_free(gs_arena *arena) {
    struct gs_arena_block *block = arena->blocks;
    *arena = (gs_arena){0};
    while (block) {
        struct gs_arena_block *next = block->next;
        free(block);
        block = next;
    }
}
