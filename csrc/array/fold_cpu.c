/* Reductions and scans on the CPU: cutting the tiles, and running the phases over them. */
#include "array/tiles.h"
#include "base/arena.h"
#include "base/size.h"

GS_SIMD_NUMBER_VARIANTS(gs_reduce_loops, gs_reduce_variants);
GS_SIMD_NUMBER_VARIANTS(gs_scan_loops, gs_scan_variants);

enum {
    TASK_ELEMENTS = 32 << 10,
    MIN_PART = 256,         /* so that the states are small beside the elements */
    ENOUGH_TASKS = 16,      /* for a scan to do without parts, which cost a second reading */
    LONGEST_TASK = 4 << 20, /* in elements, so that Ctrl-C is seen */
};

static gs_tiling cut_tiles(const gs_folding *folding, bool avoids_parts) {
    const gs_lines *lines = &folding->lines;
    gs_tiling tiling = {.folding = folding};
    size_t length = gs_max(lines->length, 1),
           available = lines->inner > 1 ? lines->inner : lines->outer;
    tiling.batch = gs_min(lines->inner > 1 ? GS_TILE_LINES
                                           : gs_clamp(TASK_ELEMENTS / length, 1, GS_TILE_LINES),
                          available);
    tiling.batches = gs_divide_up(available, tiling.batch);
    size_t batches = tiling.batches * (lines->inner > 1 ? lines->outer : 1);
    bool stays_whole =
        avoids_parts && batches >= ENOUGH_TASKS && tiling.batch * length <= LONGEST_TASK;
    tiling.part_length =
        stays_whole ? length : gs_min(length, gs_max(TASK_ELEMENTS / tiling.batch, MIN_PART));
    tiling.parts = gs_divide_up(length, tiling.part_length);
    tiling.tiles = batches * tiling.parts;
    tiling.tiles_per_task = gs_max(TASK_ELEMENTS / (tiling.batch * tiling.part_length), 1);
    return tiling;
}

typedef struct {
    const gs_tiling *tiling;
    void (*run)(const gs_tiling *tiling, gs_tile tile);
    size_t step; /* between the tiles that are visited */
} phase;

static void run_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const phase *p = context;
    size_t span = p->tiling->tiles_per_task * p->step,
           end = gs_min((task + 1) * span, p->tiling->tiles);
    for (size_t index = task * span; index < end; index += p->step)
        p->run(p->tiling, gs_tile_at(p->tiling, index));
}

static gs_status run_phase(phase p, gs_call *call) {
    return gs_parallel(gs_divide_up(p.tiling->tiles, p.tiling->tiles_per_task * p.step), run_task,
                       &p, call);
}

/* Folds every tile, and then visits each batch once. */
static gs_status fold_parts(gs_tiling *tiling, void (*then)(const gs_tiling *, gs_tile),
                            gs_arena *arena, gs_call *call) {
    const gs_folding *folding = tiling->folding;
    tiling->states =
        gs_arena_take_raw(arena, gs_line_count(&folding->lines) * tiling->parts, GS_STATE_BYTES);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(run_phase(
        (phase){tiling, GS_SIMD_CHOOSE(gs_reduce_variants, gs_compute_of(folding->compute))->fold,
                1},
        call));
    return run_phase((phase){tiling, then, tiling->parts}, call);
}

gs_status gs_reduce_on_cpu(const gs_reduce_pass *pass, gs_call *call) {
    const gs_reduce_loops *loops =
        GS_SIMD_CHOOSE(gs_reduce_variants, gs_compute_of(pass->folding->compute));
    gs_tiling tiling = cut_tiles(pass->folding, false);
    tiling.reduce = pass;
    if (tiling.parts == 1)
        return run_phase((phase){&tiling, loops->fold, 1}, call);
    gs_arena arena = {0};
    gs_status status = fold_parts(&tiling, loops->join, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_scan_on_cpu(const gs_scan_pass *pass, gs_call *call) {
    const gs_scan_loops *loops =
        GS_SIMD_CHOOSE(gs_scan_variants, gs_compute_of(pass->folding->compute));
    gs_tiling tiling = cut_tiles(pass->folding, true);
    tiling.scan = pass;
    gs_arena arena = {0};
    gs_status status = tiling.parts > 1 ? fold_parts(&tiling, loops->carry, &arena, call) : GS_OK;
    if (status == GS_OK)
        status = run_phase((phase){&tiling, loops->scan, 1}, call);
    gs_arena_free(&arena);
    return status;
}
