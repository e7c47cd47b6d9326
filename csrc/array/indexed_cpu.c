/* Gathers, scatters and mask searches on the CPU. A line is a 1-D slice along an iterator's
 * innermost axis. */
#include <string.h>

#include "array/indexed.h"
#include "backend/cpu/threads.h"
#include "base/size.h"

enum { TASK_ELEMENTS = 16 << 10 };

typedef struct {
    const gs_move *move;
    const gs_nditer *iter;
    size_t count;
} move_job;

/* Moves elements of one line, each of which has its own position. With a constant size, each memcpy
 * is one load and one store. */
GS_INLINE void move_each(const move_job *job, const int64_t *offsets, size_t count, size_t size) {
    const gs_index_job index = job->move->job;
    const gs_array *const *arrays = job->move->arrays;
    const int64_t *positions =
        (const int64_t *)gs_array_address(arrays[GS_POSITIONS], offsets[GS_POSITIONS]);
    char *indexed = gs_array_address(arrays[GS_INDEXED], 0),
         *dense = gs_array_address(arrays[GS_DENSE], offsets[GS_DENSE]);
    int64_t start = offsets[GS_INDEXED], position_step = job->iter->stride[GS_POSITIONS][0];
    int64_t indexed_step = job->iter->stride[GS_INDEXED][0];
    int64_t dense_step = job->iter->stride[GS_DENSE][0] * (int64_t)size;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        uint64_t position = (uint64_t)positions[i * position_step];
        if (position >= index.position_count)
            continue;
        char *element = indexed + (start + i * indexed_step +
                                   gs_nditer_element_offset(&index.indexed, position)) *
                                      (int64_t)size;
        memcpy(index.scatters ? element : dense + i * dense_step,
               index.scatters ? dense + i * dense_step : element, size);
    }
}

/* Moves elements of one line that all have the same position. */
static void move_together(const move_job *job, const int64_t *offsets, size_t count) {
    const gs_index_job *index = &job->move->job;
    const gs_array *const *arrays = job->move->arrays;
    uint64_t position =
        *(const uint64_t *)gs_array_address(arrays[GS_POSITIONS], offsets[GS_POSITIONS]);
    if (position >= index->position_count)
        return;
    char *ends[] = {[GS_INDEXED] = gs_array_address(
                        arrays[GS_INDEXED],
                        offsets[GS_INDEXED] + gs_nditer_element_offset(&index->indexed, position)),
                    [GS_DENSE] = gs_array_address(arrays[GS_DENSE], offsets[GS_DENSE])};
    int to = index->scatters ? GS_INDEXED : GS_DENSE,
        from = index->scatters ? GS_DENSE : GS_INDEXED;
    gs_copy_elements(ends[to], job->iter->stride[to][0] * index->bytes, ends[from],
                     job->iter->stride[from][0] * index->bytes, count, index->bytes);
}

static void move_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const move_job *job = context;
    const gs_nditer *iter = job->iter;
    size_t first = task * TASK_ELEMENTS, remaining = gs_min(TASK_ELEMENTS, job->count - first),
           size = job->move->job.bytes;
    for (size_t line = first / iter->extent[0], index = first % iter->extent[0]; remaining > 0;
         line++, index = 0) {
        size_t count = gs_min(iter->extent[0] - index, remaining);
        int64_t offsets[GS_POSITIONS + 1];
        gs_nditer_line_offsets(iter, line, GS_POSITIONS + 1, offsets);
        for (int k = 0; k <= GS_POSITIONS; k++)
            offsets[k] += (int64_t)index * iter->stride[k][0];
        if (iter->stride[GS_POSITIONS][0] == 0)
            move_together(job, offsets, count);
        else if (size == 8)
            move_each(job, offsets, count, 8);
        else if (size == 4)
            move_each(job, offsets, count, 4);
        else if (size == 2)
            move_each(job, offsets, count, 2);
        else
            move_each(job, offsets, count, 1);
        remaining -= count;
    }
}

gs_status gs_move_on_cpu(void *context, const gs_nditer *iter, gs_call *call) {
    move_job job = {context, iter, gs_nditer_line_count(iter) * iter->extent[0]};
    size_t tasks = gs_divide_up(job.count, TASK_ELEMENTS);
    if (!job.move->in_order)
        return gs_parallel(tasks, move_task, &job, call);
    for (size_t task = 0; task < tasks; task++) {
        move_task(&job, task, 0);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

typedef struct {
    const uint8_t *mask;
    size_t count;
    int64_t *counts, *positions;
} search;

static void search_task(void *context, size_t run, size_t worker) {
    (void)worker;
    const search job = *(const search *)context;
    size_t first = run * GS_CPU_MASK_RUN, end = gs_min(first + GS_CPU_MASK_RUN, job.count);
    if (!job.positions) {
        uint32_t true_count = 0;
        for (size_t i = first; i < end; i++)
            true_count += job.mask[i];
        job.counts[run] = true_count;
        return;
    }
    /* Write every index, but advance only past a true element. That avoids an unpredictable
     * branch. */
    int64_t slot = run ? job.counts[run - 1] : 0, last = job.counts[run];
    for (size_t i = first; i < end && slot < last; i++) {
        job.positions[slot] = (int64_t)i;
        slot += job.mask[i];
    }
}

gs_status gs_find_true_on_cpu(const gs_array *mask, const gs_array *counts,
                              const gs_array *positions, gs_call *call) {
    search job = {(const uint8_t *)gs_array_address(mask, mask->offset), gs_array_size(mask),
                  (int64_t *)gs_array_address(counts, 0),
                  positions ? (int64_t *)gs_array_address(positions, 0) : NULL};
    return gs_parallel(gs_array_size(counts), search_task, &job, call);
}
