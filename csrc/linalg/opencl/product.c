/* Launches a matrix product with a given kernel. The depth is the product's inner dimension. */
#include <stdio.h>

#include "array/map.h"
#include "backend/opencl/clblast.h"
#include "backend/opencl/context.h"
#include "linalg/opencl/opencl.h"

/* --- Operands --- */

static bool has_contiguous_rows(gs_matrix a) {
    return a.column_stride == 1;
}

static ptrdiff_t pitch_of(gs_matrix a) {
    return has_contiguous_rows(a) ? a.row_stride : a.column_stride;
}

static bool has_unit_stride(gs_matrix a) {
    return a.column_stride == 1 || a.row_stride == 1;
}

static bool is_aligned(gs_matrix a, size_t run) {
    return has_unit_stride(a) && (size_t)(a.offset | pitch_of(a) | a.stack_stride) % run == 0;
}

/* Makes a copy with a unit stride, whose leading dimension is a multiple of 8, or of 64 if it is
 * large. */
static gs_matrix repack(gs_workspace *w, gs_matrix a) {
    bool row_major = gs_is_row_major(a);
    a = gs_transposed_if(a, row_major);
    gs_matrix padded = gs_new_typed(w, a.dtype, a.stack_stride ? a.count : 1,
                                    gs_round_up(a.rows, a.rows < 512 ? 8 : 64), a.columns);
    gs_matrix copy = gs_rows(padded, 0, a.rows);
    gs_copy(w, copy, a);
    return gs_transposed_if(copy, row_major);
}

/* --- The project's own kernels --- */

typedef struct {
    gs_program program;
    /* Work-groups per split of the depth, and the preferred number of splits. */
    size_t groups, splits;
    uint32_t lane_bits;
    bool lanes_adjacent;
} launch_plan;

static gs_product_job make_job(const gs_product *p, uint64_t traits, gs_dtype compute) {
    return (gs_product_job){traits | GS_TRAIT(p->left.dtype, GS_TRAIT_OPERANDS) |
                                GS_TRAIT(p->target.dtype, GS_TRAIT_RESULT),
                            gs_layout_of(p->left),
                            gs_layout_of(gs_transposed(p->right)),
                            gs_layout_of(p->target),
                            gs_constant(gs_packed_run(&p->alpha, GS_FLOAT64), compute),
                            gs_constant(gs_packed_run(&p->beta, GS_FLOAT64), compute),
                            p->target.count,
                            .splits = 1,
                            .uplo = p->uplo,
                            .target_aligned =
                                has_contiguous_rows(p->target) && is_aligned(p->target, 4)};
}

static void add_splits(gs_workspace *w, const gs_product *p, gs_matrix partials, size_t splits) {
    gs_product sum = *p;
    sum.left = partials;
    gs_product_job job = make_job(&sum, 0, partials.dtype);
    size_t entries = p->target.count * p->target.rows * p->target.columns;
    job.splits = splits;
    job.lane_bits = (uint32_t)gs_min(gs_log2_up(splits / 4), 5);
    gs_program program = {"product_sum_splits", partials.dtype, job.traits, NULL};
    GS_CL_RUN(w, program, gs_divide_up(entries << job.lane_bits, GS_GROUP_SIZE), &job, partials,
              p->target);
}

/* Launches a planned kernel. If the depth is split, a second launch adds up the splits. */
static void launch(gs_workspace *w, const gs_product *p, launch_plan plan) {
    gs_dtype compute = gs_compute_dtype(p->left.dtype);
    size_t depth = p->left.columns;
    size_t split_depth = gs_round_up(gs_divide_up(gs_max(depth, 1), gs_max(plan.splits, 1)), 32);
    size_t splits = gs_divide_up(gs_max(depth, 1), split_depth);
    gs_product first_stage = *p;
    if (splits > 1) {
        first_stage.target = gs_transposed(
            gs_new_typed(w, compute, p->target.count * splits, p->target.columns, p->target.rows));
        first_stage.alpha = 1, first_stage.beta = 0;
    }
    gs_product_job job = make_job(&first_stage, plan.program.traits, compute);
    job.count = p->target.count, job.splits = splits, job.split_depth = split_depth;
    job.lane_bits = plan.lane_bits, job.lanes_adjacent = plan.lanes_adjacent;
    plan.program.dtype = compute, plan.program.traits = job.traits;
    GS_CL_RUN(w, plan.program, plan.groups * splits, &job, p->left, p->right, first_stage.target);
    if (splits > 1)
        add_splits(w, p, first_stage.target, splits);
}

/* Gives each sum as many work-items (lanes) as it takes to fill the device. If that is not enough,
 * the depth is also split among work-groups. */
static void multiply_thin(gs_workspace *w, gs_product p) {
    if (p.target.columns > p.target.rows)
        p = gs_transposed_product(&p);
    size_t width = p.target.columns == 1 ? 1 : GS_THIN_WIDTH, depth = p.left.columns;
    size_t tasks = p.target.count * p.target.rows * gs_divide_up(p.target.columns, width);
    size_t full_groups = 8 * w->device->compute_units;
    bool adjacent = gs_is_row_major(p.left);
    /* Adjacent work-items read at least this many adjacent elements, if the matrix has that many
     * rows. */
    size_t run = depth > 16384 ? 64 : 8;
    size_t max_lanes =
        adjacent ? GS_GROUP_SIZE : GS_GROUP_SIZE / gs_min(gs_next_power_of_two(p.target.rows), run);
    size_t lanes = gs_clamp(full_groups * GS_GROUP_SIZE / tasks, adjacent ? 32 : 1, max_lanes);
    size_t min_terms = tasks >= full_groups * GS_GROUP_SIZE ? 16 : depth > 128 ? 8 : 4;
    unsigned bits = gs_log2_up(gs_min(lanes, gs_divide_up(depth, min_terms)));
    size_t groups = gs_divide_up(tasks << bits, GS_GROUP_SIZE), terms = depth >> bits;
    launch(w, &p,
           (launch_plan){{"product_thin", .traits = GS_TRAIT(width, GS_TRAIT_WIDTH)},
                         groups,
                         terms > 128 ? gs_min(full_groups / groups, terms / 32) : 1,
                         bits,
                         adjacent});
}

typedef struct {
    size_t height, width;
    size_t groups_per_unit; /* work-groups that fit on one compute unit at once */
    const char *options;
} tile_shape;

#define TILE(height, width, depth, groups_per_unit, extra_options)                                 \
    {                                                                                              \
        height, width, groups_per_unit,                                                            \
            "-DHEIGHT=" #height " -DWIDTH=" #width " -DDEPTH=" #depth extra_options                \
    }
#define TENSOR_TILE(height, width, depth, stages, down, groups_per_unit)                           \
    TILE(height, width, depth, groups_per_unit, " -DSTAGES=" #stages " -DWARPS_DOWN=" #down)

/* Returns two shapes: a large tile, and a small one for products that would not fill the device
 * with large tiles. */
static const tile_shape *tile_shapes(gs_gemm_kernel gemm_kernel, gs_dtype dtype) {
    static const tile_shape single[] = {TILE(128, 128, 8, 2, ""), TILE(64, 64, 16, 4, "")};
    static const tile_shape eight_byte[] = {TILE(128, 64, 8, 1, ""), TILE(64, 64, 8, 2, "")};
    static const tile_shape tensor_double[] = {TENSOR_TILE(128, 64, 16, 4, 4, 2),
                                               TENSOR_TILE(64, 64, 16, 3, 2, 3)};
    static const tile_shape tensor_half[] = {TENSOR_TILE(256, 128, 32, 4, 4, 1),
                                             TENSOR_TILE(64, 64, 32, 4, 2, 3)};
    if (gemm_kernel == GS_GEMM_TENSOR)
        return dtype == GS_FLOAT16 ? tensor_half : tensor_double;
    return gs_compute_dtype(dtype) == GS_FLOAT32 ? single : eight_byte;
}

static size_t count_tiles(gs_matrix target, const tile_shape *tile) {
    return target.count * gs_divide_up(target.rows, tile->height) *
           gs_divide_up(target.columns, tile->width);
}

/* The target must be row-major. */
static void multiply_by_tiles(gs_workspace *w, gs_gemm_kernel gemm_kernel, gs_product p) {
    const gs_cl_device *device = w->device->opencl;
    bool is_tensor = gemm_kernel == GS_GEMM_TENSOR, is_half = p.left.dtype == GS_FLOAT16;
    size_t run = is_tensor && is_half ? 8 : gs_compute_dtype(p.left.dtype) == GS_FLOAT32 ? 4 : 2;
    /* Tensor cores need aligned float16 operands. For a large product, an aligned copy pays for
     * itself in any dtype. */
    bool is_large = gs_min_dim(p.target) >= 1024;
    size_t required_alignment = (is_tensor && is_half) || is_large ? run : 1;
    p.left = is_aligned(p.left, required_alignment) ? p.left : repack(w, p.left);
    gs_matrix right = gs_transposed(p.right);
    right = is_aligned(right, required_alignment) ? right : repack(w, right);
    p.right = gs_transposed(right);
    bool aligned = is_aligned(p.left, run) && is_aligned(right, run) &&
                   (gs_is_float(p.left.dtype) || p.left.dtype == GS_INT64);

    const tile_shape *tile = tile_shapes(gemm_kernel, p.left.dtype);
    size_t units = w->device->compute_units;
    if (count_tiles(p.target, tile) < 2 * units * tile->groups_per_unit ||
        gs_min_dim(p.target) <= 64)
        tile++;
    char options[128];
    snprintf(options, sizeof options, "%s -DGS_CAPABILITY=%u", tile->options, device->capability);
    size_t tiles = count_tiles(p.target, tile);
    uint64_t traits = GS_TRAIT(has_contiguous_rows(p.left), GS_TRAIT_LEFT_ROW_MAJOR) |
                      GS_TRAIT(has_contiguous_rows(right), GS_TRAIT_RIGHT_ROW_MAJOR) |
                      GS_TRAIT(aligned, GS_TRAIT_ALIGNED);
    size_t depth = p.left.columns;
    launch(w, &p,
           (launch_plan){{is_tensor ? "product_tensor" : "product_tiled", .traits = traits,
                          .options = options},
                         tiles,
                         .splits = depth >= 512
                                       ? gs_min(units * tile->groups_per_unit / tiles, depth / 128)
                                       : 1});
}

/* --- CLBlast --- */

static bool suits_clblast(gs_matrix a) {
    return has_unit_stride(a) &&
           pitch_of(a) >= (ptrdiff_t)(has_contiguous_rows(a) ? a.columns : a.rows);
}

/* CLBlast indexes with int, and pads its copies of the operands. */
static bool fits_int32(gs_matrix a) {
    size_t buffer_elements = a.storage ? a.storage->buffer.bytes / gs_dtypes[a.dtype].size : 0;
    return buffer_elements <= INT32_MAX &&
           (double)a.count * (double)(a.rows + 128) * (double)(a.columns + 128) <= INT32_MAX / 3;
}

bool gs_fits_clblast(const gs_product *p) {
    return p->left.dtype == p->target.dtype &&
           (p->left.dtype == GS_FLOAT32 || p->left.dtype == GS_FLOAT64) && fits_int32(p->left) &&
           fits_int32(p->right) && fits_int32(p->target);
}

static gs_clblast_matrix for_clblast(gs_matrix a, size_t matrix) {
    return (gs_clblast_matrix){&a.storage->buffer, (size_t)gs_matrix_at(a, matrix).offset,
                               (size_t)pitch_of(a), !has_contiguous_rows(a)};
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

void gs_cl_multiply_with(gs_workspace *w, gs_gemm_kernel gemm_kernel, const gs_product *product) {
    gs_product row_major =
        has_contiguous_rows(product->target) ? *product : gs_transposed_product(product);
    if (gemm_kernel == GS_GEMM_THIN)
        multiply_thin(w, *product);
    else if (gemm_kernel == GS_GEMM_CLBLAST)
        multiply_by_clblast(w, row_major);
    else
        multiply_by_tiles(w, gemm_kernel, row_major);
}
