#include "backend/cpu/pool.h"

#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"

/* The C library reuses smaller blocks well enough. */
enum { SLOTS = 8, SMALLEST = 2 * GS_HUGE_PAGE };

typedef struct {
    void *memory;
    size_t bytes;
} block;

/* A thread owns the block that it takes out. There is no lock for a forked child to inherit. */
static _Atomic(block *) slots[SLOTS];
static atomic_size_t next_slot;

static void *unwrap(gs_device *device, block *kept) {
    void *memory = kept ? kept->memory : NULL;
    device->bytes_cached -= kept ? kept->bytes : 0;
    free(kept);
    return memory;
}

static void replace(gs_device *device, size_t slot, block *kept) {
    gs_aligned_free(unwrap(device, atomic_exchange(&slots[slot], kept)));
}

void *gs_cpu_allocate(gs_device *device, size_t bytes) {
    if (bytes < SMALLEST)
        return gs_aligned_allocate(bytes);
    size_t rounded = gs_round_up(bytes, GS_HUGE_PAGE);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        block *kept = atomic_exchange(&slots[slot], NULL);
        if (kept && kept->bytes == rounded)
            return unwrap(device, kept);
        if (kept)
            replace(device, slot, kept);
    }
    for (size_t age = 0; age < SLOTS && device->bytes_in_use + device->bytes_cached + bytes >
                                            device->peak_bytes_in_use;
         age++)
        replace(device, (next_slot + age) % SLOTS, NULL);
    return gs_aligned_allocate(rounded);
}

void gs_cpu_release(gs_device *device, void *memory, size_t bytes) {
    size_t rounded = gs_round_up(bytes, GS_HUGE_PAGE);
    block *kept =
        bytes >= SMALLEST && gs_pool_has_room(device, rounded) ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        gs_aligned_free(memory);
        return;
    }
    gs_offer_pages(memory, rounded);
    *kept = (block){memory, rounded};
    device->bytes_cached += rounded;
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (atomic_compare_exchange_strong(&slots[slot], &(block *){NULL}, kept))
            return;
    replace(device, next_slot++ % SLOTS, kept);
}

void gs_cpu_trim(gs_device *device) {
    for (size_t slot = 0; slot < SLOTS; slot++)
        replace(device, slot, NULL);
}
