/* Cuts segments into pieces, and runs the stages that sum them. */
#include "design/segments.h"

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "backend/opencl/kernel.h"
#include "backend/opencl/totals.h"
#include "base/arena.h"
#include "base/size.h"
#include "kernels/common/launch.h"

GS_SIMD_VARIANTS(gs_segment_loops, gs_segment_loops);

enum {
    /* The most entries in a piece. A GPU needs many short pieces to hide the latency of memory. */
    DEVICE_PIECE = 32,
    DEVICE_SEGMENT = 96, /* if no segment is longer, a second stage would cost more than it saves */
    CPU_PIECE = 8 << 10,
    TASK_VALUES = 64 << 10,
};

static size_t pieces_of(const uint32_t *starts, size_t segment, size_t length) {
    return gs_max((starts[segment + 1] - starts[segment] + length - 1) >> gs_log2_up(length), 1);
}

static gs_status upload_stage(gs_segments *segments, gs_device *device, const uint32_t *boundaries,
                              size_t pieces, gs_call *call) {
    segments->pieces[segments->stages] = pieces;
    gs_buffer *buffer = &segments->starts[segments->stages++];
    GS_TRY(gs_buffer_allocate(buffer, device, (pieces + 1) * sizeof *boundaries, call));
    return gs_buffer_upload(buffer, boundaries, buffer->bytes, call);
}

/* Adds one stage that cuts the segments. `*starts` is replaced by the segments' boundaries among
 * that stage's pieces. */
static gs_status add_stage(gs_segments *segments, gs_device *device, const uint32_t **starts,
                           gs_arena *arena, gs_call *call) {
    size_t length = device->opencl ? DEVICE_PIECE : CPU_PIECE, count = segments->count;
    const uint32_t *entries = *starts;
    uint32_t *first_pieces = gs_arena_alloc_raw(arena, count + 1, sizeof *first_pieces);
    GS_TRY(gs_arena_check(arena, call));
    first_pieces[0] = 0;
    for (size_t s = 0; s < count; s++)
        first_pieces[s + 1] = first_pieces[s] + (uint32_t)pieces_of(entries, s, length);

    size_t pieces = first_pieces[count];
    uint32_t *boundaries = gs_arena_alloc_raw(arena, pieces + 1, sizeof *boundaries);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t s = 0; s < count; s++)
        for (size_t piece = first_pieces[s]; piece < first_pieces[s + 1]; piece++)
            boundaries[piece] = entries[s] + (uint32_t)((piece - first_pieces[s]) * length);
    boundaries[pieces] = entries[count];

    *starts = first_pieces;
    return upload_stage(segments, device, boundaries, pieces, call);
}

static bool needs_cutting(const gs_device *device, const uint32_t *starts, size_t count) {
    uint32_t longest = 0;
    for (size_t s = 0; s < count; s++)
        longest = starts[s + 1] - starts[s] > longest ? starts[s + 1] - starts[s] : longest;
    return longest > (device->opencl ? DEVICE_SEGMENT : CPU_PIECE);
}

gs_status gs_segments_init(gs_segments *segments, gs_device *device, const uint32_t *starts,
                           size_t count, gs_call *call) {
    *segments = (gs_segments){.count = count};
    gs_arena arena = {0};
    gs_status status = GS_OK;
    while (status == GS_OK && needs_cutting(device, starts, count))
        status = add_stage(segments, device, &starts, &arena, call);
    if (status == GS_OK)
        status = upload_stage(segments, device, starts, count, call);
    gs_arena_free(&arena);
    return status;
}

void gs_segments_release(gs_segments *segments) {
    for (size_t stage = 0; stage < segments->stages; stage++)
        gs_buffer_release(&segments->starts[stage]);
    *segments = (gs_segments){0};
}

/* One stage. Its job's source is the sums of the stage before, unless it is the first. */
typedef struct {
    gs_segment_job job;
    const gs_buffer *starts;
    size_t pieces;
    gs_buffer *sums;
    size_t first_sum;
} stage;

/* Each piece costs one unit more than its entries, so that empty pieces are shared out too. */
static size_t work_before(const stage *s, size_t piece) {
    const uint32_t *starts = s->starts->handle;
    return (starts[piece] - starts[0] + piece) * s->job.width;
}

static size_t first_piece_of(const stage *s, size_t task) {
    size_t low = 0, high = s->pieces;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (work_before(s, middle) < task * TASK_VALUES)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void sum_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const stage *s = context;
    GS_SIMD_CHOOSE(gs_segment_loops, !s->job.has_totals && s->job.dtype == GS_FLOAT32)
        ->sum(&s->job, s->starts->handle, first_piece_of(s, task), first_piece_of(s, task + 1),
              (double *)s->sums->handle + s->first_sum * s->job.width);
}

static gs_status run_stage(stage *s, gs_call *call) {
    gs_device *device = s->starts->device;
    size_t sum_count = gs_size_product(s->pieces, s->job.width);
    if (!device->opencl)
        return gs_parallel(gs_divide_up(work_before(s, s->pieces), TASK_VALUES), sum_task, s, call);

    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(device, "sum_segments",
                             s->job.dtype == GS_FLOAT32 ? "-DGS_SINGLE=1" : "-DGS_SINGLE=0",
                             &kernel, call));
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&s->job.source),
                                        GS_CL_UINT(s->job.has_totals),
                                        GS_CL_UINT(s->job.width),
                                        GS_CL_BUFFER(&s->job.indices),
                                        GS_CL_BUFFER(&s->job.factors),
                                        GS_CL_UINT(s->job.first_factor),
                                        GS_CL_UINT(s->job.squares_factors),
                                        GS_CL_BUFFER(s->starts),
                                        GS_CL_ULONG(s->pieces),
                                        GS_CL_BUFFER(s->sums),
                                        GS_CL_ULONG(s->first_sum)};
    return gs_cl_launch(kernel, gs_divide_up(sum_count, GS_GROUP_SIZE), arguments,
                        GS_COUNT(arguments), call);
}

static gs_status allocate_sums(const gs_segments *segments, size_t number, size_t width,
                               gs_buffer *sums, gs_call *call) {
    size_t bytes =
        gs_size_product(segments->pieces[number], gs_size_product(width, GS_TOTAL_BYTES));
    return gs_buffer_allocate(sums, segments->starts[number].device, bytes, call);
}

gs_status gs_sum_segments_into(const gs_segments *segments, const gs_segment_job *job,
                               gs_buffer sums, gs_call *call) {
    gs_segment_job current = *job;
    gs_buffer previous = {0};
    gs_status status = GS_OK;
    for (size_t k = 0; status == GS_OK && k < segments->stages; k++) {
        gs_buffer partial = {0};
        bool is_last = k + 1 == segments->stages;
        if (!is_last)
            status = allocate_sums(segments, k, job->width, &partial, call);
        stage s = {current, &segments->starts[k], segments->pieces[k], is_last ? &sums : &partial,
                   is_last ? job->first_sum : 0};
        if (status == GS_OK)
            status = run_stage(&s, call);
        gs_buffer_release(&previous);
        previous = partial;
        current = (gs_segment_job){job->dtype, job->width, partial, .has_totals = true};
    }
    gs_buffer_release(&previous);
    return status;
}

gs_status gs_sum_segments(const gs_segments *segments, const gs_segment_job *job, gs_buffer *sums,
                          gs_call *call) {
    GS_TRY(allocate_sums(segments, segments->stages - 1, job->width, sums, call));
    return gs_sum_segments_into(segments, job, *sums, call);
}

gs_status gs_sum_segments_to_host(const gs_segments *segments, const gs_segment_job *job,
                                  double *sums, gs_call *call) {
    if (!segments->starts[0].device->opencl)
        return gs_sum_segments_into(segments, job, (gs_buffer){.handle = sums}, call);
    gs_buffer totals;
    gs_status status = gs_sum_segments(segments, job, &totals, call);
    if (status == GS_OK)
        status = gs_download_totals(&totals, sums, call);
    gs_buffer_release(&totals);
    return status;
}
