/* Arenas, as linked lists of blocks from malloc. */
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

static void *allocate(gs_arena *arena, size_t bytes, bool zeroed) {
    if (arena->failed_bytes)
        return NULL;
    struct gs_arena_block *block = NULL;
    if (bytes < PTRDIFF_MAX / 2) {
        size_t block_bytes = sizeof *block + GS_ALIGNMENT + bytes;
        block = zeroed ? calloc(1, block_bytes) : malloc(block_bytes);
    }
    if (!block) {
        arena->failed_bytes = gs_max(bytes, 1);
        return NULL;
    }
    gs_prefer_huge_pages(block, bytes);
    block->next = arena->blocks;
    arena->blocks = block;
    char *start = (char *)(block + 1);
    size_t padding = GS_ALIGNMENT - (uintptr_t)start % GS_ALIGNMENT;
    /* Poison the padding, which would otherwise hide a short overrun from AddressSanitizer. */
    ASAN_POISON_MEMORY_REGION(start, padding);
    ASAN_POISON_MEMORY_REGION(start + padding + bytes, GS_ALIGNMENT - padding);
    return start + padding;
}

void *gs_arena_alloc(gs_arena *arena, size_t count, size_t size) {
    return allocate(arena, gs_size_product(count, size), true);
}

void *gs_arena_alloc_raw(gs_arena *arena, size_t count, size_t size) {
    return allocate(arena, gs_size_product(count, size), false);
}

gs_status gs_arena_check(const gs_arena *arena, gs_call *call) {
    if (!arena->failed_bytes)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_MEMORY, "cannot allocate %zu bytes of host memory",
                   arena->failed_bytes);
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
