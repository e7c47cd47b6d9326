/* Runs the products of term_sums.h. The CPU adds each row to its levels' sums, in several ranges of
 * rows that each have their own. An OpenCL device goes through each level's rows in turn. */
#include "design/term_sums.h"

#include <stdio.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"
#include "base/system.h"
#include "kernels/common/launch.h"

GS_SIMD_VARIANTS(gs_term_loops, gs_term_loops);

enum {
    MAX_RANGES = 64,
    MIN_RANGE_TILES = 64,
    ADDITIONS_PER_SUM = 4,
    TASK_SUMS = 2 << 10,
    MAX_BANDS = 16,
    MIN_CROSS_PIECE = 128, /* rows of one level that a work-item takes in gs_cross_term */
    SPARSE_LANES = 32,
};

static const gs_term_loops *loops(const gs_stored_terms *z) {
    return GS_SIMD_CHOOSE(gs_term_loops, z->compute == GS_FLOAT32);
}

size_t gs_count_scatter_ranges(size_t tiles, size_t additions, size_t sums) {
    size_t ranges = gs_min(tiles / MIN_RANGE_TILES, additions / ADDITIONS_PER_SUM / sums);
    return gs_next_power_of_two(gs_clamp(ranges, 1, MAX_RANGES) + 1) / 2;
}

typedef struct {
    const double *partials;
    size_t count, step, size;
    double *sums;
} addition;

static void add_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const addition *a = context;
    size_t first = task * TASK_SUMS, size = gs_min(TASK_SUMS, a->size - first);
    double sums[TASK_SUMS];
    memcpy(sums, a->partials + first, size * sizeof *sums);
    for (size_t k = 1; k < a->count; k++)
        for (size_t i = 0; i < size; i++)
            sums[i] += a->partials[k * a->step + first + i];
    memcpy(a->sums + first, sums, size * sizeof *sums);
}

gs_status gs_add_partial_sums(const double *partials, size_t count, size_t step, size_t size,
                              double *sums, gs_call *call) {
    return gs_parallel(gs_divide_up(size, TASK_SUMS), add_task,
                       &(addition){partials, count, step, size, sums}, call);
}

/* A product on the CPU. Each range of tiles adds to its own `size` sums. */
typedef struct {
    const gs_stored_terms *z;
    size_t ranges, bands, size, step;
    double *partials;
    const gs_weighted_columns *columns;
    size_t term;
    const void *weights;
} scattering;

static void scatter_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const scattering *s = context;
    size_t range = task / s->bands, first = range * s->z->tiles / s->ranges,
           end = (range + 1) * s->z->tiles / s->ranges;
    double *sums = s->partials + range * s->step;
    if (s->columns)
        loops(s->z)->scatter(s->z, s->columns, first, end, sums);
    else
        loops(s->z)->cross(s->z, s->term, s->weights, first, end, task % s->bands, s->bands, sums);
}

static gs_status scatter(scattering *s, double *sums, gs_call *call) {
    gs_arena arena = {0};
    s->step = gs_round_up(s->size, GS_ALIGNMENT / sizeof(double));
    s->partials = gs_arena_doubles(&arena, gs_size_product(s->ranges, s->step));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_parallel(s->ranges * s->bands, scatter_task, s, call);
    if (status == GS_OK)
        status = gs_add_partial_sums(s->partials, s->ranges, s->step, s->size, sums, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_sum_rows_by_level(const gs_stored_terms *z, const gs_buffer *rows, size_t width,
                               bool is_squared, double *sums, gs_call *call) {
    gs_segment_job job = {.dtype = z->compute,
                          .width = width,
                          .source = *rows,
                          .indices = z->sorted_rows,
                          .factors = z->sorted_values,
                          .first_factor = gs_first_valued_entry(z),
                          .squares_factors = is_squared};
    return gs_sum_segments_to_host(&z->segments, &job, sums, call);
}

/* Sums at most GS_INTERLEAVED_COLUMNS columns. `*step` receives the distance between the rows of
 * `sums`. */
static gs_status sum_batch(const gs_stored_terms *z, const gs_weighted_columns *columns,
                           double *sums, size_t *step, gs_call *call) {
    size_t levels = z->terms->levels;
    if (!z->device->opencl) {
        *step = gs_scatter_step(columns->count);
        size_t ranges = gs_count_scatter_ranges(z->tiles, gs_entry_count(z), levels);
        return scatter(&(scattering){z, ranges, 1, levels * *step, .columns = columns}, sums, call);
    }
    *step = columns->count;
    gs_buffer rows;
    gs_status status = gs_interleave(columns, z->device, &rows, call);
    if (status == GS_OK)
        status = gs_sum_rows_by_level(z, &rows, columns->count, columns->is_squared, sums, call);
    gs_buffer_release(&rows);
    return status;
}

gs_status gs_sum_by_level(const gs_stored_terms *z, const gs_weighted_columns *columns,
                          double *sums, gs_call *call) {
    size_t levels = z->terms->levels, step;
    if (columns->count == 1)
        return sum_batch(z, columns, sums, &step, call);
    gs_arena arena = {0};
    double *batch_sums = gs_arena_alloc_raw(
        &arena, levels * gs_scatter_step(gs_min(columns->count, GS_INTERLEAVED_COLUMNS)),
        sizeof(double));
    gs_status status = gs_arena_check(&arena, call);
    for (size_t done = 0; status == GS_OK && done < columns->count;
         done += GS_INTERLEAVED_COLUMNS) {
        gs_weighted_columns batch = *columns;
        batch.first += done;
        batch.count = gs_min(GS_INTERLEAVED_COLUMNS, columns->count - done);
        status = sum_batch(z, &batch, batch_sums, &step, call);
        for (size_t level = 0; status == GS_OK && level < levels; level++)
            memcpy(sums + level * columns->count + done, batch_sums + level * step,
                   batch.count * sizeof *sums);
    }
    gs_arena_free(&arena);
    return status;
}

/* The pieces of gs_cross_term on an OpenCL device. Each has its own row of sums, so it must be long
 * enough to outweigh clearing that row. */
typedef struct {
    size_t count;
    uint32_t *first_pieces; /* of each level */
    uint32_t *boundaries;   /* count + 1 entries in the order by level, then each piece's level */
} cross_pieces;

static gs_status cut_levels(const gs_stored_terms *z, size_t t, cross_pieces *pieces,
                            gs_arena *arena, gs_call *call) {
    const gs_term *term = &z->terms->terms[t];
    const uint32_t *starts = (const uint32_t *)z->level_starts.handle + term->first_level;
    size_t length = gs_max(MIN_CROSS_PIECE, gs_cross_width(z->terms, t));
    pieces->first_pieces = gs_arena_alloc(arena, term->level_count + 1, sizeof(uint32_t));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t level = 0; level < term->level_count; level++) {
        pieces->count += gs_max(gs_divide_up(starts[level + 1] - starts[level], length), 1);
        pieces->first_pieces[level + 1] = (uint32_t)pieces->count;
    }
    pieces->boundaries = gs_arena_alloc_raw(arena, 2 * pieces->count + 1, sizeof(uint32_t));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t level = 0, piece = 0; level < term->level_count; level++)
        for (size_t at = starts[level]; piece < pieces->first_pieces[level + 1]; at += length) {
            pieces->boundaries[piece++] = (uint32_t)at;
            pieces->boundaries[pieces->count + piece] = (uint32_t)(term->first_level + level);
        }
    pieces->boundaries[pieces->count] = starts[term->level_count];
    return GS_OK;
}

static gs_status launch_cross(const gs_stored_terms *z, size_t t, const gs_buffer *weights,
                              const gs_buffer *boundaries, size_t pieces, gs_buffer *partials,
                              gs_call *call) {
    bool is_sparse = t == z->terms->factor_count;
    size_t width = gs_cross_width(z->terms, t);
    size_t lanes = is_sparse ? SPARSE_LANES : gs_min(gs_next_power_of_two(t), GS_GROUP_SIZE);
    char options[48];
    snprintf(options, sizeof options, "-DGS_SINGLE=%d -DGS_SPARSE=%d", z->compute == GS_FLOAT32,
             is_sparse);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(z->device, "cross_term", options, &kernel, call));
    GS_TRY(gs_buffer_allocate(partials, z->device, gs_size_product(pieces * width, sizeof(double)),
                              call));
    const gs_cl_argument arguments[] = {GS_TERM_ARGUMENTS(z),
                                        GS_CL_BUFFER(&z->sorted_rows),
                                        GS_CL_BUFFER(&z->sorted_values),
                                        GS_CL_UINT(gs_first_valued_entry(z)),
                                        GS_CL_BUFFER(weights),
                                        GS_CL_UINT(t),
                                        GS_CL_BUFFER(boundaries),
                                        GS_CL_UINT(pieces),
                                        GS_CL_UINT(lanes),
                                        GS_CL_UINT(width),
                                        GS_CL_BUFFER(partials)};
    return gs_cl_launch(kernel, gs_divide_up(pieces * lanes, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}

static gs_status cross_on_device(const gs_stored_terms *z, size_t t, const gs_buffer *weights,
                                 double *rows, gs_call *call) {
    gs_arena arena = {0};
    cross_pieces pieces = {0};
    gs_buffer boundaries = {0};
    gs_segments levels = {0};
    gs_segment_job job = {
        .dtype = z->compute, .width = gs_cross_width(z->terms, t), .has_totals = true};
    gs_status status = cut_levels(z, t, &pieces, &arena, call);
    if (status == GS_OK)
        status = gs_buffer_allocate(&boundaries, z->device,
                                    (2 * pieces.count + 1) * sizeof(uint32_t), call);
    if (status == GS_OK)
        status = gs_buffer_upload(&boundaries, pieces.boundaries, boundaries.bytes, call);
    if (status == GS_OK)
        status = launch_cross(z, t, weights, &boundaries, pieces.count, &job.source, call);
    if (status == GS_OK)
        status = gs_segments_init(&levels, z->device, pieces.first_pieces,
                                  z->terms->terms[t].level_count, call);
    if (status == GS_OK)
        status = gs_sum_segments_to_host(&levels, &job, rows, call);
    gs_segments_release(&levels);
    gs_buffer_release(&job.source);
    gs_buffer_release(&boundaries);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_cross_term(const gs_stored_terms *z, size_t t, const gs_buffer *weights, double *rows,
                        gs_call *call) {
    if (z->device->opencl)
        return cross_on_device(z, t, weights, rows, call);
    size_t size = z->terms->terms[t].level_count * gs_cross_width(z->terms, t);
    size_t additions = z->rows * (t + 1);
    bool is_sparse = t == z->terms->factor_count;
    if (is_sparse) {
        size_t entries = z->indices.bytes / sizeof(uint32_t);
        additions = entries * (t + 1 + entries / z->rows / 2);
    }
    /* The threads share a block that is too large to copy by taking different levels. Each entry is
     * still summed in the order of the rows. */
    size_t ranges = gs_count_scatter_ranges(z->tiles, additions, size);
    size_t bands = gs_next_power_of_two(gs_divide_up(gs_thread_count(), ranges));
    bands = z->tiles < MIN_RANGE_TILES ? 1 : gs_min(bands, MAX_BANDS);
    return scatter(&(scattering){z, ranges, bands, size, .term = t, .weights = weights->handle},
                   rows, call);
}
