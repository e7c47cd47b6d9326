/* The CPU's version of gs_arrange (entries.h), which copies a matrix or one triangle of it. It
 * works by rectangular tiles that stay in cache. */
#include <string.h>

#include "backend/cpu/threads.h"
#include "linalg/cpu/cpu.h"

enum { TILE = 64, TASK_ENTRIES = 64 << 10 };

/* The job is transposed if necessary, so that the target is column-major. `order` then permutes
 * columns, not rows. A tile has `height` rows and TILE columns, and a matrix has `down` by `across`
 * tiles. */
typedef struct {
    gs_arrange_job job;
    char *target;
    const char *source;
    const int32_t *order;
    bool orders_columns;
    size_t height, down, across;
} arrange_plan;

static gs_layout transposed(gs_layout a) {
    return (gs_layout){a.columns, a.rows, a.offset, a.column_stride, a.row_stride, a.stack_stride};
}

/* Fills rows `first` to `end` of one column from `line`, a row or a column of the source, or with
 * zeros if `line` is NULL. */
GS_INLINE void copy_run(char *column, int64_t target_stride, const char *line,
                        int64_t source_stride, const int32_t *order, int64_t first, int64_t end,
                        int64_t bytes) {
    if (first >= end)
        return;
    if (target_stride == 1 && !line)
        memset(column + first * bytes, 0, (size_t)((end - first) * bytes));
    else if (target_stride == 1 && source_stride == 1 && !order)
        memcpy(column + first * bytes, line + first * bytes, (size_t)((end - first) * bytes));
    else
        for (int64_t i = first; i < end; i++)
            memcpy(column + i * target_stride * bytes,
                   line ? line + (order ? order[i] : i) * source_stride * bytes
                        : (const char *)&(uint64_t){0},
                   (size_t)bytes);
}

GS_INLINE void arrange_tile(const arrange_plan *a, size_t tile, int64_t bytes) {
    const gs_arrange_job *job = &a->job;
    size_t matrix = tile / a->down / a->across, left = tile / a->down % a->across * TILE;
    int64_t top = (int64_t)(tile % a->down * a->height), target_stride = job->target.row_stride;
    int64_t bottom = (int64_t)gs_min((size_t)top + a->height, job->target.rows);
    const int32_t *order = a->order ? a->order + gs_entry(&job->order, matrix, 0, 0) : NULL;
    for (size_t j = left; j < gs_min(left + TILE, job->target.columns); j++) {
        char *column = a->target + gs_entry(&job->target, matrix, 0, j) * bytes;
        size_t from = order && a->orders_columns ? (size_t)order[j] : j;
        const char *inside =
            a->source ? a->source + gs_entry(&job->source, matrix, 0, from) * bytes : NULL;
        const char *outside =
            job->mirrors ? a->source + gs_entry(&job->source, matrix, j, 0) * bytes : NULL;
        int64_t first =
            job->uplo == GS_LOWER ? (int64_t)gs_clamp(j, (size_t)top, (size_t)bottom) : top;
        int64_t end =
            job->uplo == GS_UPPER ? (int64_t)gs_clamp(j + 1, (size_t)top, (size_t)bottom) : bottom;
        if (!job->in_place)
            copy_run(column, target_stride, inside, job->source.row_stride,
                     a->orders_columns ? NULL : order, first, end, bytes);
        copy_run(column, target_stride, outside, job->source.column_stride, NULL, top, first,
                 bytes);
        copy_run(column, target_stride, outside, job->source.column_stride, NULL, end, bottom,
                 bytes);
        if (job->unit && (int64_t)j >= top && (int64_t)j < bottom)
            memcpy(column + (int64_t)j * target_stride * bytes, &job->one, (size_t)bytes);
    }
}

static void run_tile(void *context, size_t tile, size_t worker) {
    (void)worker;
    const arrange_plan *a = context;
    if (a->job.bytes == 8)
        arrange_tile(a, tile, 8);
    else if (a->job.bytes == 4)
        arrange_tile(a, tile, 4);
    else
        arrange_tile(a, tile, 2);
}

gs_status gs_cpu_arrange(const gs_arrange_job *job, const gs_storage *target,
                         const gs_storage *source, const gs_storage *order, gs_call *call) {
    arrange_plan a = {*job, target->buffer.handle, source ? source->buffer.handle : NULL,
                      .order = order ? order->buffer.handle : NULL};
    if (job->target.columns > 1 && job->target.column_stride == 1) {
        a.job.target = transposed(job->target);
        a.job.source = transposed(job->source);
        a.job.uplo = gs_transposed_uplo(job->uplo);
        a.orders_columns = true;
    }
    bool is_contiguous = !job->mirrors && (!source || a.job.source.row_stride == 1);
    a.height = gs_min(a.job.target.rows, is_contiguous ? TASK_ENTRIES : 4 * TILE);
    a.down = gs_divide_up(a.job.target.rows, a.height);
    a.across = gs_divide_up(a.job.target.columns, TILE);
    size_t tiles_per_task =
        gs_divide_up(TASK_ENTRIES, a.height * gs_min(a.job.target.columns, TILE));
    return gs_parallel_steps(job->count * a.down * a.across, tiles_per_task, run_tile, &a, call);
}
