/* Reductions and scans on the CPU: splits the lines (lines.h) into tiles (tiles.h), and runs each
 * phase over the tiles in parallel. */
#include "array/tiles.h"
#include "base/arena.h"
#include "base/size.h"

GS_SIMD_NUMBER_VARIANTS(gs_reduce_loops, gs_reduce_variants);
GS_SIMD_NUMBER_VARIANTS(gs_scan_loops, gs_scan_variants);

enum {
    TASK_ELEMENTS = 32 << 10,
    MIN_CHUNK = 256,   /* keeps the chunks' states small relative to their elements */
    ENOUGH_TASKS = 16, /* with this many batches, a scan avoids chunks, which it reads twice */
    MAX_TASK_ELEMENTS = 4 << 20, /* keeps tasks short enough for Ctrl-C to be noticed */
};

/* Chooses batches and chunks so that each task has about TASK_ELEMENTS elements. */
static gs_tiling plan_tiles(const gs_fold_plan *fold_plan, bool avoids_chunks) {
    const gs_lines *lines = &fold_plan->lines;
    gs_tiling tiling = {.fold_plan = fold_plan};
    size_t length = gs_max(lines->length, 1),
           available = lines->inner > 1 ? lines->inner : lines->outer;
    tiling.batch = gs_min(lines->inner > 1 ? GS_TILE_LINES
                                           : gs_clamp(TASK_ELEMENTS / length, 1, GS_TILE_LINES),
                          available);
    tiling.batches = gs_divide_up(available, tiling.batch);
    size_t batches = tiling.batches * (lines->inner > 1 ? lines->outer : 1);
    bool stays_whole =
        avoids_chunks && batches >= ENOUGH_TASKS && tiling.batch * length <= MAX_TASK_ELEMENTS;
    tiling.chunk_length =
        stays_whole ? length : gs_min(length, gs_max(TASK_ELEMENTS / tiling.batch, MIN_CHUNK));
    tiling.chunks = gs_divide_up(length, tiling.chunk_length);
    tiling.tiles = batches * tiling.chunks;
    tiling.tiles_per_task = gs_max(TASK_ELEMENTS / (tiling.batch * tiling.chunk_length), 1);
    return tiling;
}

typedef struct {
    const gs_tiling *tiling;
    void (*run)(const gs_tiling *tiling, gs_tile tile);
    size_t step; /* the phase visits every step-th tile */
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

/* Folds every tile, storing a state for each chunk of each line, and then calls `per_batch` once
 * for each batch of lines. */
static gs_status fold_chunks(gs_tiling *tiling, void (*per_batch)(const gs_tiling *, gs_tile),
                             gs_arena *arena, gs_call *call) {
    const gs_fold_plan *fold_plan = tiling->fold_plan;
    tiling->states = gs_arena_alloc_raw(arena, gs_line_count(&fold_plan->lines) * tiling->chunks,
                                        GS_STATE_BYTES);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(run_phase(
        (phase){tiling, GS_SIMD_CHOOSE(gs_reduce_variants, gs_compute_of(fold_plan->compute))->fold,
                1},
        call));
    return run_phase((phase){tiling, per_batch, tiling->chunks}, call);
}

gs_status gs_reduce_on_cpu(const gs_reduce_pass *pass, gs_call *call) {
    const gs_reduce_loops *loops =
        GS_SIMD_CHOOSE(gs_reduce_variants, gs_compute_of(pass->fold_plan->compute));
    gs_tiling tiling = plan_tiles(pass->fold_plan, false);
    tiling.reduce = pass;
    if (tiling.chunks == 1)
        return run_phase((phase){&tiling, loops->fold, 1}, call);
    gs_arena arena = {0};
    gs_status status = fold_chunks(&tiling, loops->merge, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_scan_on_cpu(const gs_scan_pass *pass, gs_call *call) {
    const gs_scan_loops *loops =
        GS_SIMD_CHOOSE(gs_scan_variants, gs_compute_of(pass->fold_plan->compute));
    gs_tiling tiling = plan_tiles(pass->fold_plan, true);
    tiling.scan = pass;
    gs_arena arena = {0};
    gs_status status = tiling.chunks > 1 ? fold_chunks(&tiling, loops->carry, &arena, call) : GS_OK;
    if (status == GS_OK)
        status = run_phase((phase){&tiling, loops->scan, 1}, call);
    gs_arena_free(&arena);
    return status;
}
