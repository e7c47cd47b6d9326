/* Multiplies the products of pairs of columns, which are formed a piece at a time. */
#include "models/glm/rows/pair_products.h"

#include "array/transfer.h"
#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "linalg/host/products.h"
#include "models/glm/passes/launch.h"
#include "models/glm/passes/passes.h"

enum {
    BLOCK_PAIRS = 96,
    PANEL_TILES = 12,
    PANEL_STEP = PANEL_TILES * GS_TILE_ROWS + 8, /* keeps the lines in different cache sets */
    ROUND_PANELS = 32,                           /* for each task, between checks for Ctrl-C */
    MIN_TASKS = 64,
    DEVICE_PIECES = 64, /* a piece takes at most this fraction of the device's memory */
};

typedef struct {
    double u[BLOCK_PAIRS][PANEL_STEP], x[BLOCK_PAIRS][PANEL_STEP];
} panels;

/* A task owns one block of one segment's partial sums. In each round it adds more tiles to it. */
typedef struct {
    const gs_paired_columns *u, *x;
    size_t tiles, round_start, round_tiles;
    size_t x_block, x_blocks, blocks;
    panels *by_worker;
    double *partials;
} host_pass;

static void fill_panel(const gs_paired_columns *matrix, size_t first_pair, size_t pairs,
                       size_t first_tile, size_t tiles, double (*panel)[PANEL_STEP]) {
    for (size_t tile = 0; tile < tiles; tile++)
        for (size_t k = 0; k < pairs; k++)
            gs_multiply_pair(matrix, first_tile + tile, first_pair + k,
                             panel[k] + tile * GS_TILE_ROWS);
}

static void add_block(void *context, size_t task, size_t worker) {
    const host_pass *p = context;
    panels *scratch = &p->by_worker[worker];
    size_t segment = task / p->blocks, block = task % p->blocks;
    size_t top = block / p->x_blocks * BLOCK_PAIRS, left = block % p->x_blocks * p->x_block;
    gs_host_product product = {
        .a = {scratch->u, gs_min(BLOCK_PAIRS, p->u->count - top), PANEL_STEP},
        .b = {scratch->x, gs_min(p->x_block, p->x->count - left), PANEL_STEP},
        .scale = 1,
        .c = p->partials + (segment * p->u->count + top) * p->x->count + left,
        .c_step = p->x->count};
    size_t first = p->round_start + segment * p->round_tiles;
    size_t end = gs_min(first + p->round_tiles, p->tiles);
    for (size_t tile = first; tile < end; tile += PANEL_TILES) {
        size_t tiles = gs_min(PANEL_TILES, end - tile);
        fill_panel(p->u, top, product.a.count, tile, tiles, scratch->u);
        fill_panel(p->x, left, product.b.count, tile, tiles, scratch->x);
        product.length = tiles * GS_TILE_ROWS;
        gs_add_product(&product, false);
    }
}

static gs_status add_on_host(size_t tiles, const gs_paired_columns *u, const gs_paired_columns *x,
                             double *sums, gs_arena *arena, gs_call *call) {
    host_pass p = {.u = u, .x = x, .tiles = tiles, .x_blocks = gs_divide_up(x->count, BLOCK_PAIRS)};
    p.x_block = gs_divide_up(x->count, p.x_blocks);
    p.blocks = p.x_blocks * gs_divide_up(u->count, BLOCK_PAIRS);
    size_t panel_count = gs_divide_up(tiles, PANEL_TILES), entries = u->count * x->count;
    size_t segments = gs_min(gs_divide_up(MIN_TASKS, p.blocks), panel_count);
    p.round_tiles = gs_min(gs_divide_up(panel_count, segments), ROUND_PANELS) * PANEL_TILES;
    p.by_worker = gs_arena_alloc_raw(arena, gs_thread_count(), sizeof *p.by_worker);
    p.partials = gs_arena_doubles(arena, segments * entries);
    GS_TRY(gs_arena_check(arena, call));
    for (; p.round_start < tiles; p.round_start += segments * p.round_tiles)
        GS_TRY(gs_parallel(segments * p.blocks, add_block, &p, call));
    for (size_t segment = 0; segment < segments; segment++)
        for (size_t at = 0; at < entries; at++)
            sums[at] += p.partials[segment * entries + at];
    return GS_OK;
}

/* Allocates `products`, and fills it for the piece's tiles. The caller releases it. */
static gs_status multiply_on_device(const gs_glm_design *piece, gs_paired_columns matrix,
                                    size_t first_tile, gs_buffer *products, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_kernel(piece, "glm_multiply_pairs", "", &kernel, call));
    GS_TRY(gs_glm_allocate_rows(piece, matrix.count, products, call));
    gs_buffer columns = {0}, pairs = {0};
    gs_status status = gs_glm_allocate_rows(piece, matrix.columns, &columns, call);
    const double *values = matrix.values + first_tile * matrix.columns * GS_TILE_ROWS;
    size_t count = columns.bytes / gs_dtypes[piece->compute].size;
    if (status == GS_OK)
        status = gs_upload_doubles(&columns, piece->compute, 0, count, values, call);
    if (status == GS_OK)
        status =
            gs_glm_upload(piece, matrix.pairs, matrix.count * sizeof *matrix.pairs, &pairs, call);
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&columns), GS_CL_UINT(matrix.columns),
                                        GS_CL_BUFFER(&pairs), GS_CL_UINT(matrix.count),
                                        GS_CL_BUFFER(products)};
    if (status == GS_OK)
        status = gs_cl_launch(kernel, piece->tiles, arguments, GS_COUNT(arguments), call);
    gs_buffer_release(&columns);
    gs_buffer_release(&pairs);
    return status;
}

/* The products of X's columns become a design, whose own constant stands for the first pair. */
static gs_status add_on_device(const gs_glm_design *design, const gs_paired_columns *u,
                               gs_paired_columns x, double *sums, gs_arena *arena, gs_call *call) {
    size_t entries = u->count * x.count;
    size_t tile_bytes = (u->count + x.count) * GS_TILE_ROWS * gs_dtypes[design->compute].size;
    size_t step = gs_max(design->device->memory / DEVICE_PIECES / tile_bytes, 1);
    double *piece_sums = gs_arena_alloc_raw(arena, entries, sizeof *piece_sums);
    gs_status status = gs_arena_check(arena, call);
    x.pairs++;
    x.count--;
    for (size_t first = 0; status == GS_OK && first < design->tiles; first += step) {
        gs_glm_design piece = {.device = design->device,
                               .storage = design->compute,
                               .compute = design->compute,
                               .columns = x.count,
                               .tiles = gs_min(step, design->tiles - first)};
        piece.rows = piece.tiles * GS_TILE_ROWS;
        gs_buffer weights = {0};
        status = multiply_on_device(&piece, x, first, &piece.x, call);
        if (status == GS_OK)
            status = multiply_on_device(&piece, *u, first, &weights, call);
        if (status == GS_OK)
            status = gs_glm_project(&piece, &weights, u->count, piece_sums, call);
        for (size_t at = 0; status == GS_OK && at < entries; at++)
            sums[at] += piece_sums[at];
        gs_buffer_release(&piece.x);
        gs_buffer_release(&weights);
    }
    return status;
}

gs_status gs_add_pair_products(const gs_glm_design *design, const gs_paired_columns *u,
                               const gs_paired_columns *x, double *sums, gs_call *call) {
    gs_arena arena = {0};
    /* The matrices are on the host, where the native loops beat an OpenCL driver for the CPU. */
    gs_status status = design->device->kind != GS_KIND_CPU && x->count > 1
                           ? add_on_device(design, u, *x, sums, &arena, call)
                           : add_on_host(design->tiles, u, x, sums, &arena, call);
    gs_arena_free(&arena);
    return status;
}
