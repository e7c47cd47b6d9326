/* The passes on the CPU. The rows are cut into segments, whose sizes depend only on the size of the
 * design. The segments' sums are added in order, so the result does not depend on the number of
 * threads. */
#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "design/term_sums.h"
#include "linalg/host/products.h"
#include "models/glm/passes/loops.h"

GS_SIMD_VARIANTS(gs_glm_loops, gs_glm_loops);

enum {
    MIN_SEGMENT_ELEMENTS = 16 << 10, /* enough to be worth handing to another thread */
    /* Few enough to notice Ctrl-C quickly, even in a full batch. */
    MAX_SEGMENT_ELEMENTS = 4 << 20,
    USUAL_SEGMENTS = 128,

    GRAM_DIM = 120,
    MIN_GRAM_DIM = 16, /* in case V has more columns than X, in X'V */
    GRAM_TASKS = 64,
    PANEL_TILES = 8,
    /* Not a power of two, to avoid cache conflicts. */
    PANEL_STEP = (PANEL_TILES + 1) * GS_TILE_ROWS - 16,
    ROUND_PRODUCTS = 64 << 20, /* multiplications for each task between checks for Ctrl-C */
};

static const gs_glm_loops *loops(const gs_glm_design *design) {
    return GS_SIMD_CHOOSE(gs_glm_loops, gs_glm_is_single(design));
}

typedef struct {
    const gs_glm_design *design;
    size_t segment_tiles, segments;
    char *scratch;
    size_t scratch_bytes; /* for each worker */
    const void *vectors;
    size_t count;
    double *partials;
    size_t partial_step;
    double *level_partials;
    size_t level_step;
    const gs_products_job *products;
    bool wants_expected;
    void *result;
} pass;

/* Plans a pass that multiplies each row by `block_count` coefficient blocks for each of `count`
 * vectors. */
static pass plan_pass(const gs_glm_design *design, size_t count, size_t block_count,
                      const void *vectors, gs_arena *arena) {
    size_t tile_elements = GS_TILE_ROWS * (design->columns + GS_ROW_COST) * gs_max(block_count, 1);
    pass p = {.design = design, .vectors = vectors, .count = count};
    p.segment_tiles = gs_clamp(gs_divide_up(design->tiles, USUAL_SEGMENTS),
                               gs_max(MIN_SEGMENT_ELEMENTS / tile_elements, 4),
                               gs_max(MAX_SEGMENT_ELEMENTS / tile_elements, 16));
    p.segments = gs_divide_up(design->tiles, p.segment_tiles);
    p.scratch_bytes = gs_glm_scratch_bytes(design, count);
    p.scratch = gs_arena_alloc_raw(arena, p.segments > 1 ? gs_thread_count() : 1, p.scratch_bytes);
    return p;
}

static gs_tile_range segment_range(const pass *p, size_t segment, size_t worker) {
    return (gs_tile_range){p->design, segment * p->segment_tiles,
                           gs_min((segment + 1) * p->segment_tiles, p->design->tiles),
                           p->scratch + worker * p->scratch_bytes};
}

static void add_partials(const double *partials, size_t segments, size_t step, size_t count,
                         double *sums) {
    for (size_t i = 0; i < count; i++)
        sums[i] = partials[i];
    for (size_t segment = 1; segment < segments; segment++)
        for (size_t i = 0; i < count; i++)
            sums[i] += partials[segment * step + i];
}

static void totals_task(void *context, size_t segment, size_t worker) {
    const pass *p = context;
    loops(p->design)->add_totals(segment_range(p, segment, worker), p->count, p->vectors,
                                 p->partials + segment * p->partial_step,
                                 p->level_partials ? p->level_partials + segment * p->level_step
                                                   : NULL);
}

/* Each segment has its own sums by level, so with many levels there must be fewer segments. */
static void plan_level_sums(pass *p, gs_arena *arena) {
    const gs_stored_terms *z = p->design->stored_terms;
    size_t ranges = gs_count_scatter_ranges(z->tiles, gs_entry_count(z), z->terms->levels);
    p->segment_tiles = gs_max(p->segment_tiles, gs_divide_up(z->tiles, ranges));
    p->segments = gs_divide_up(z->tiles, p->segment_tiles);
    p->level_step =
        gs_round_up(z->terms->levels * p->design->levels->blocks, GS_ALIGNMENT / sizeof(double));
    p->level_partials = gs_arena_doubles(arena, p->segments * p->level_step);
}

static gs_status totals(const gs_glm_design *design, size_t count, const void *vectors,
                        double *sums, gs_call *call) {
    gs_arena arena = {0};
    pass p = plan_pass(design, count, design->predictors, vectors, &arena);
    if (design->levels)
        plan_level_sums(&p, &arena);
    size_t sum_count = count * gs_glm_total_count(design);
    p.partial_step = gs_round_up(sum_count, GS_ALIGNMENT / sizeof(double));
    p.partials = gs_arena_doubles(&arena, p.segments * p.partial_step);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_parallel(p.segments, totals_task, &p, call);
    if (status == GS_OK)
        add_partials(p.partials, p.segments, p.partial_step, sum_count, sums);
    if (status == GS_OK && design->levels)
        status = gs_add_partial_sums(p.level_partials, p.segments, p.level_step,
                                     design->stored_terms->terms->levels * design->levels->blocks,
                                     design->levels->gradients, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status run_rows(pass *p, gs_task *task, gs_arena *arena, gs_call *call) {
    gs_status status = gs_arena_check(arena, call);
    if (status == GS_OK)
        status = gs_parallel(p->segments, task, p, call);
    gs_arena_free(arena);
    return status;
}

static void products_task(void *context, size_t segment, size_t worker) {
    const pass *p = context;
    loops(p->design)->write_products(segment_range(p, segment, worker), p->products);
}

static void level_squares_task(void *context, size_t segment, size_t worker) {
    const pass *p = context;
    loops(p->design)->write_level_squares(segment_range(p, segment, worker), p->products,
                                          p->vectors);
}

static const void *transpose_blocks(const gs_glm_design *design, const gs_products_job *job,
                                    gs_arena *arena) {
    size_t size = gs_dtypes[design->compute].size, dim = design->columns + 1;
    char *by_column = gs_arena_alloc_raw(arena, dim * job->count, size);
    for (size_t j = 0; by_column && j < dim; j++)
        gs_copy_elements(by_column + j * job->count * size, (ptrdiff_t)size,
                         (const char *)job->coef_blocks + j * size, (ptrdiff_t)(dim * size),
                         job->count, size);
    return by_column;
}

static gs_status products(const gs_glm_design *design, const gs_products_job *job, gs_call *call) {
    gs_arena arena = {0};
    pass p = plan_pass(design, 1, job->count, NULL, &arena);
    p.products = job;
    if (!design->levels || !job->wants_squares || job->count < GS_MANY_BLOCKS)
        return run_rows(&p, products_task, &arena, call);
    p.vectors = transpose_blocks(design, job, &arena);
    return run_rows(&p, level_squares_task, &arena, call);
}

static void weights_task(void *context, size_t segment, size_t worker) {
    const pass *p = context;
    loops(p->design)->write_weights(segment_range(p, segment, worker), p->vectors,
                                    p->wants_expected, p->result);
}

static gs_status weights(const gs_glm_design *design, const void *vector, bool wants_expected,
                         gs_buffer *result, gs_call *call) {
    gs_arena arena = {0};
    pass p = plan_pass(design, 1, 1, vector, &arena);
    p.wants_expected = wants_expected;
    p.result = result->handle;
    return run_rows(&p, weights_task, &arena, call);
}

/* Each task owns one submatrix of one segment's partial result. In each round it adds `round_tiles`
 * more tiles to it. */
typedef struct {
    const gs_glm_design *design;
    const gs_gram_job *job;
    size_t round_start, round_tiles;
    char *panels;
    size_t panel_bytes;
    double *partials;
} gram_pass;

static size_t gram_dim(const gs_glm_design *design, bool has_vectors) {
    (void)has_vectors;
    size_t n = design->columns + 1;
    return gs_max(gs_divide_up(n, gs_divide_up(n, GRAM_DIM)), MIN_GRAM_DIM);
}

static void gram_task(void *context, size_t task, size_t worker) {
    const gram_pass *g = context;
    const gs_glm_design *design = g->design;
    size_t dim = g->job->dim, n = design->columns + 1, vectors = g->job->vector_count;
    gs_submatrix_position position =
        gs_locate_submatrix((uint32_t)(task % g->job->count), (uint32_t)dim, (uint32_t)vectors);
    size_t top = position.row * dim, left = position.column * dim;
    char *weighted = g->panels + 2 * worker * g->panel_bytes,
         *unweighted = weighted + g->panel_bytes;
    gs_host_product product = {
        .a = {weighted, gs_min(dim, n - top), PANEL_STEP},
        .b = {unweighted, gs_min(dim, (vectors ? vectors : n) - left), PANEL_STEP},
        .scale = 1,
        .c = g->partials + task * dim * dim,
        .c_step = dim,
        .lower_only = top == left && !vectors};

    /* The columns of V have the same layout as those of X. */
    gs_glm_design vectors_as_design = {
        .storage = design->compute, .columns = vectors, .x = *g->job->vectors};

    size_t first = g->round_start + task / g->job->count * g->round_tiles;
    size_t end = gs_min(first + g->round_tiles, design->tiles);
    for (size_t tile = first; tile < end; tile += PANEL_TILES) {
        gs_tile_range range = {design, tile, gs_min(tile + PANEL_TILES, end), NULL};
        loops(design)->copy_panel(range, top, product.a.count, g->job->weights->handle, weighted,
                                  PANEL_STEP);
        range.design = vectors ? &vectors_as_design : design;
        loops(design)->copy_panel(range, left + (vectors > 0), product.b.count, NULL, unweighted,
                                  PANEL_STEP);
        product.length = (range.end_tile - tile) * GS_TILE_ROWS;
        /* With several submatrices the pass is limited by arithmetic, so nothing is prefetched. */
        size_t next = g->job->count == 1 ? gs_min(PANEL_TILES, end - range.end_tile) : 0;
        product.ahead_bytes = next * gs_glm_tile_bytes(design);
        product.ahead = (const char *)design->x.handle + range.end_tile * gs_glm_tile_bytes(design);
        gs_add_product(&product, gs_glm_is_single(design));
    }
}

static gs_status gram(const gs_glm_design *design, const gs_gram_job *job, gs_call *call) {
    size_t area = job->dim * job->dim, entries = job->count * area;
    size_t segments =
        gs_min(gs_divide_up(GRAM_TASKS, job->count), gs_divide_up(design->tiles, PANEL_TILES));
    gram_pass g = {.design = design, .job = job};
    g.round_tiles = gs_round_up(gs_min(gs_divide_up(design->tiles, segments),
                                       ROUND_PRODUCTS / GS_TILE_ROWS / (area + GS_ROW_COST)),
                                PANEL_TILES);
    g.panel_bytes = job->dim * PANEL_STEP * gs_dtypes[design->compute].size;

    gs_arena arena = {0};
    g.panels = gs_arena_alloc_raw(&arena, 2 * gs_thread_count(), g.panel_bytes);
    g.partials = gs_arena_doubles(&arena, segments * entries);
    gs_status status = gs_arena_check(&arena, call);
    for (; status == GS_OK && g.round_start < design->tiles;
         g.round_start += segments * g.round_tiles)
        status = gs_parallel(segments * job->count, gram_task, &g, call);
    if (status == GS_OK)
        add_partials(g.partials, segments, entries, entries, job->entries);
    gs_arena_free(&arena);
    return status;
}

const gs_glm_ops gs_glm_cpu_ops = {totals, products, weights, gram_dim, gram, SIZE_MAX, NULL};
