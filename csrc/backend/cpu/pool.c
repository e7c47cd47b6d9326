/* The CPU's buffer pool: a few slots that are exchanged atomically. */
#include "backend/cpu/pool.h"

#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"

/* Smaller buffers are not cached, because malloc reuses them well enough. */
enum { SLOTS = 32, MIN_CACHED_BYTES = 2 * GS_HUGE_PAGE };

typedef struct {
    void *memory;
    size_t bytes;
} block;

/* A thread owns a block once it has swapped it out of its slot. No lock is used, so a forked child
 * cannot inherit a lock that is held. */
static _Atomic(block *) slots[SLOTS];
static atomic_size_t next_slot;

/* Frees the record of a block that has left the pool, and returns its memory. It accepts NULL. */
static void *unwrap(gs_device *device, block *cached) {
    void *memory = cached ? cached->memory : NULL;
    device->bytes_cached -= cached ? cached->bytes : 0;
    free(cached);
    return memory;
}

/* Puts a block, or NULL, in a slot, and frees whatever was there. */
static void replace(gs_device *device, size_t slot, block *cached) {
    gs_aligned_free(unwrap(device, atomic_exchange(&slots[slot], cached)));
}

void *gs_cpu_allocate(gs_device *device, size_t bytes) {
    if (bytes < MIN_CACHED_BYTES)
        return gs_aligned_allocate(bytes);
    size_t rounded = gs_round_up(bytes, GS_HUGE_PAGE);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        block *cached = atomic_exchange(&slots[slot], NULL);
        if (cached && cached->bytes == rounded)
            return unwrap(device, cached);
        if (cached)
            replace(device, slot, cached);
    }
    for (size_t age = 0; age < SLOTS && device->bytes_in_use + device->bytes_cached + bytes >
                                            device->peak_bytes_in_use;
         age++)
        replace(device, (next_slot + age) % SLOTS, NULL);
    return gs_aligned_allocate(rounded);
}

void gs_cpu_release(gs_device *device, void *memory, size_t bytes) {
    size_t rounded = gs_round_up(bytes, GS_HUGE_PAGE);
    block *cached = bytes >= MIN_CACHED_BYTES && gs_pool_has_room(device, rounded)
                        ? malloc(sizeof *cached)
                        : NULL;
    if (!cached) {
        gs_aligned_free(memory);
        return;
    }
    gs_mark_pages_reclaimable(memory, rounded);
    *cached = (block){memory, rounded};
    device->bytes_cached += rounded;
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (atomic_compare_exchange_strong(&slots[slot], &(block *){NULL}, cached))
            return;
    replace(device, next_slot++ % SLOTS, cached);
}

void gs_cpu_trim(gs_device *device) {
    for (size_t slot = 0; slot < SLOTS; slot++)
        replace(device, slot, NULL);
}
