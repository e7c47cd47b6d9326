/* Running a product along a given path. */
#include <stdio.h>

#include "array/map.h"
#include "backend/opencl/clblast.h"
#include "backend/opencl/context.h"
#include "linalg/opencl/opencl.h"

/* --- Operands --- */

static bool is_along(gs_matrix a) {
    return a.column_step == 1;
}

static ptrdiff_t pitch_of(gs_matrix a) {
    return is_along(a) ? a.row_step : a.column_step;
}

static bool has_lines(gs_matrix a) {
    return a.column_step == 1 || a.row_step == 1;
}

static bool is_aligned(gs_matrix a, size_t run) {
    return has_lines(a) && (size_t)(a.offset | pitch_of(a) | a.stack_step) % run == 0;
}

/* A copy whose lines are contiguous, and start at multiples of 8, or if they are long of 64. */
static gs_matrix repack(gs_workspace *w, gs_matrix a) {
    bool by_rows = gs_lies_by_rows(a);
    a = gs_turned(a, by_rows);
    gs_matrix room = gs_new_typed(w, a.dtype, a.stack_step ? a.count : 1,
                                  gs_round_up(a.rows, a.rows < 512 ? 8 : 64), a.columns);
    gs_matrix copy = gs_rows(room, 0, a.rows);
    gs_copy(w, copy, a);
    return gs_turned(copy, by_rows);
}

/* --- The project's own kernels --- */

typedef struct {
    gs_program program;
    size_t groups, parts; /* for one part of the depth, and how many parts would be best */
    uint32_t lane_bits;
    bool lanes_adjacent;
} launch_plan;

static gs_product_job describe(const gs_product *p, uint64_t traits, gs_dtype compute) {
    return (gs_product_job){traits | GS_TRAIT(p->left.dtype, GS_TRAIT_OPERANDS) |
                                GS_TRAIT(p->target.dtype, GS_TRAIT_RESULT),
                            gs_layout_of(p->left),
                            gs_layout_of(gs_transposed(p->right)),
                            gs_layout_of(p->target),
                            gs_constant(gs_packed_run(&p->alpha, GS_FLOAT64), compute),
                            gs_constant(gs_packed_run(&p->beta, GS_FLOAT64), compute),
                            p->target.count,
                            .parts = 1,
                            .part = p->part,
                            .target_aligned = is_along(p->target) && is_aligned(p->target, 4)};
}

static void add_parts(gs_workspace *w, const gs_product *p, gs_matrix partials, size_t parts) {
    gs_product sum = *p;
    sum.left = partials;
    gs_product_job job = describe(&sum, 0, partials.dtype);
    size_t entries = p->target.count * p->target.rows * p->target.columns;
    job.parts = parts;
    job.lane_bits = (uint32_t)gs_min(gs_log2_up(parts / 4), 5);
    gs_program program = {"product_sum_splits", partials.dtype, job.traits, NULL};
    GS_CL_RUN(w, program, gs_divide_up(entries << job.lane_bits, GS_GROUP_SIZE), &job, partials,
              p->target);
}

static void launch(gs_workspace *w, const gs_product *p, launch_plan plan) {
    gs_dtype compute = gs_compute_dtype(p->left.dtype);
    size_t depth = p->left.columns;
    size_t part_depth = gs_round_up(gs_divide_up(gs_max(depth, 1), gs_max(plan.parts, 1)), 32);
    size_t parts = gs_divide_up(gs_max(depth, 1), part_depth);
    gs_product first = *p;
    if (parts > 1) {
        first.target = gs_transposed(
            gs_new_typed(w, compute, p->target.count * parts, p->target.columns, p->target.rows));
        first.alpha = 1, first.beta = 0;
    }
    gs_product_job job = describe(&first, plan.program.traits, compute);
    job.count = p->target.count, job.parts = parts, job.part_depth = part_depth;
    job.lane_bits = plan.lane_bits, job.lanes_adjacent = plan.lanes_adjacent;
    plan.program.dtype = compute, plan.program.traits = job.traits;
    GS_CL_RUN(w, plan.program, plan.groups * parts, &job, p->left, p->right, first.target);
    if (parts > 1)
        add_parts(w, p, first.target, parts);
}

/* Lanes share a sum until the device is full, and past that the depth is split. */
static void multiply_thin(gs_workspace *w, gs_product p) {
    if (p.target.columns > p.target.rows)
        p = gs_transposed_product(&p);
    size_t width = p.target.columns == 1 ? 1 : GS_THIN_WIDTH, depth = p.left.columns;
    size_t tasks = p.target.count * p.target.rows * gs_divide_up(p.target.columns, width);
    size_t full = 8 * w->device->compute_units;
    bool adjacent = gs_lies_by_rows(p.left);
    /* Work-items that are neighbours read neighbours: at least this many, where there are. */
    size_t run = depth > 16384 ? 64 : 8;
    size_t most =
        adjacent ? GS_GROUP_SIZE : GS_GROUP_SIZE / gs_min(gs_next_power_of_two(p.target.rows), run);
    size_t lanes = gs_clamp(full * GS_GROUP_SIZE / tasks, adjacent ? 32 : 1, most);
    size_t fewest_terms = tasks >= full * GS_GROUP_SIZE ? 16 : depth > 128 ? 8 : 4;
    unsigned bits = gs_log2_up(gs_min(lanes, gs_divide_up(depth, fewest_terms)));
    size_t groups = gs_divide_up(tasks << bits, GS_GROUP_SIZE), terms = depth >> bits;
    launch(w, &p,
           (launch_plan){{"product_thin", .traits = GS_TRAIT(width, GS_TRAIT_WIDTH)},
                         groups,
                         terms > 128 ? gs_min(full / groups, terms / 32) : 1,
                         bits,
                         adjacent});
}

typedef struct {
    size_t height, width;
    size_t residents; /* work-groups that a compute unit holds */
    const char *options;
} tile_shape;

#define TILE(height, width, depth, residents, more)                                                \
    { height, width, residents, "-DHEIGHT=" #height " -DWIDTH=" #width " -DDEPTH=" #depth more }
#define TENSOR_TILE(height, width, depth, stages, down, residents)                                 \
    TILE(height, width, depth, residents, " -DSTAGES=" #stages " -DWARPS_DOWN=" #down)

/* A large tile, and a small one for products that would not fill the device with those. */
static const tile_shape *find_tiles(gs_path path, gs_dtype dtype) {
    static const tile_shape single[] = {TILE(128, 128, 8, 2, ""), TILE(64, 64, 16, 4, "")};
    static const tile_shape wide[] = {TILE(128, 64, 8, 1, ""), TILE(64, 64, 8, 2, "")};
    static const tile_shape tensor_double[] = {TENSOR_TILE(128, 64, 16, 4, 4, 2),
                                               TENSOR_TILE(64, 64, 16, 3, 2, 3)};
    static const tile_shape tensor_half[] = {TENSOR_TILE(256, 128, 32, 4, 4, 1),
                                             TENSOR_TILE(64, 64, 32, 4, 2, 3)};
    if (path == GS_TENSOR_PATH)
        return dtype == GS_FLOAT16 ? tensor_half : tensor_double;
    return gs_compute_dtype(dtype) == GS_FLOAT32 ? single : wide;
}

static size_t count_tiles(gs_matrix target, const tile_shape *tile) {
    return target.count * gs_divide_up(target.rows, tile->height) *
           gs_divide_up(target.columns, tile->width);
}

/* The target's rows are contiguous. */
static void multiply_by_tiles(gs_workspace *w, gs_path path, gs_product p) {
    const gs_cl_device *device = w->device->opencl;
    bool is_tensor = path == GS_TENSOR_PATH, is_half = p.left.dtype == GS_FLOAT16;
    size_t run = is_tensor && is_half ? 8 : gs_compute_dtype(p.left.dtype) == GS_FLOAT32 ? 4 : 2;
    /* Halves reach tensor cores only in aligned runs. A large product earns back such a copy. */
    bool is_large = gs_shorter_side(p.target) >= 1024;
    size_t needed = (is_tensor && is_half) || is_large ? run : 1;
    p.left = is_aligned(p.left, needed) ? p.left : repack(w, p.left);
    gs_matrix right = gs_transposed(p.right);
    right = is_aligned(right, needed) ? right : repack(w, right);
    p.right = gs_transposed(right);
    bool aligned = is_aligned(p.left, run) && is_aligned(right, run) &&
                   (gs_is_float(p.left.dtype) || p.left.dtype == GS_INT64);

    const tile_shape *tile = find_tiles(path, p.left.dtype);
    size_t units = w->device->compute_units;
    if (count_tiles(p.target, tile) < 2 * units * tile->residents ||
        gs_shorter_side(p.target) <= 64)
        tile++;
    char options[128];
    snprintf(options, sizeof options, "%s -DGS_CAPABILITY=%u", tile->options, device->capability);
    size_t tiles = count_tiles(p.target, tile);
    uint64_t traits = GS_TRAIT(is_along(p.left), GS_TRAIT_LEFT_ALONG) |
                      GS_TRAIT(is_along(right), GS_TRAIT_RIGHT_ALONG) |
                      GS_TRAIT(aligned, GS_TRAIT_ALIGNED);
    size_t depth = p.left.columns;
    launch(
        w, &p,
        (launch_plan){
            {is_tensor ? "product_tensor" : "product_tiled", .traits = traits, .options = options},
            tiles,
            .parts = depth >= 512 ? gs_min(units * tile->residents / tiles, depth / 128) : 1});
}

/* --- CLBlast --- */

static bool suits_clblast(gs_matrix a) {
    return has_lines(a) && pitch_of(a) >= (ptrdiff_t)(is_along(a) ? a.columns : a.rows);
}

/* It counts in int, and pads its copies. */
static bool is_countable(gs_matrix a) {
    size_t held = a.storage ? a.storage->buffer.bytes / gs_dtypes[a.dtype].size : 0;
    return held <= INT32_MAX &&
           (double)a.count * (double)(a.rows + 128) * (double)(a.columns + 128) <= INT32_MAX / 3;
}

bool gs_fits_clblast(const gs_product *p) {
    return p->left.dtype == p->target.dtype &&
           (p->left.dtype == GS_FLOAT32 || p->left.dtype == GS_FLOAT64) && is_countable(p->left) &&
           is_countable(p->right) && is_countable(p->target);
}

static gs_clblast_matrix for_clblast(gs_matrix a, size_t matrix) {
    return (gs_clblast_matrix){&a.storage->buffer, (size_t)gs_one_of(a, matrix).offset,
                               (size_t)pitch_of(a), !is_along(a)};
}

static void multiply_by_clblast(gs_workspace *w, gs_product p) {
    gs_matrix a = suits_clblast(p.left) ? p.left : repack(w, p.left), c = p.target;
    gs_matrix b = suits_clblast(p.right) ? p.right : repack(w, p.right);
    for (size_t i = 0; gs_workspace_ok(w) && i < c.count; i++) {
        gs_clblast_product one = {c.dtype == GS_FLOAT32,
                                  c.rows,
                                  c.columns,
                                  a.columns,
                                  p.alpha,
                                  p.beta,
                                  for_clblast(a, i),
                                  for_clblast(b, i),
                                  for_clblast(c, i)};
        one.target.pitch = gs_max(one.target.pitch, c.columns);
        GS_DO(w, gs_clblast_multiply(w->device, &one, w->call));
        GS_DO(w, gs_poll(w->call));
    }
}

void gs_cl_multiply_by(gs_workspace *w, gs_path path, const gs_product *product) {
    gs_product by_rows = is_along(product->target) ? *product : gs_transposed_product(product);
    if (path == GS_THIN_PATH)
        multiply_thin(w, *product);
    else if (path == GS_CLBLAST_PATH)
        multiply_by_clblast(w, by_rows);
    else
        multiply_by_tiles(w, path, by_rows);
}
