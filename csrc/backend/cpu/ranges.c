/* Runs a scan, a sum or a search as a task for each range. */
#include "backend/cpu/ranges.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/system.h"
#include "kernels/math/number.h"

typedef struct {
    size_t items;
    const void *context;
    gs_range_scan *scan;
    char *results;
    size_t result_size;
    gs_range_search *search;
    atomic_size_t found;
} job;

static size_t range_end(const job *j, size_t range) {
    return gs_min((range + 1) * GS_RANGE_ITEMS, j->items);
}

static void scan_range(void *context, size_t range, size_t worker) {
    (void)worker;
    const job *j = context;
    j->scan(j->context, range * GS_RANGE_ITEMS, range_end(j, range),
            j->results ? j->results + range * j->result_size : NULL);
}

gs_status gs_scan_ranges(size_t items, gs_range_scan *scan, const void *context, void *results,
                         size_t result_size, gs_call *call) {
    return gs_parallel(gs_range_count(items), scan_range,
                       &(job){items, context, scan, results, result_size, NULL, 0}, call);
}

static void search_range(void *context, size_t range, size_t worker) {
    (void)worker;
    job *j = context;
    size_t first = range * GS_RANGE_ITEMS, end = range_end(j, range), earliest = j->found;
    size_t item = first < earliest ? j->search(j->context, first, end) : end;
    while (item < gs_min(end, earliest) &&
           !atomic_compare_exchange_weak(&j->found, &earliest, item))
        continue;
}

gs_status gs_search_ranges(size_t items, gs_range_search *search, const void *context,
                           size_t *found, gs_call *call) {
    job j = {.items = items, .context = context, .search = search, .found = items};
    GS_TRY(gs_parallel(gs_range_count(items), search_range, &j, call));
    *found = j.found;
    return GS_OK;
}

enum { RANGE_MULTIPLE = 32, MIN_SUMMED_ITEMS = 256, WAVE_SUMS = 256 << 10 };

typedef struct {
    gs_range_task *task;
    const void *context;
    size_t count, length;
    size_t first_range; /* of this wave */
    double *sums;
    size_t step; /* between the ranges' sums */
} wave;

static void run_range(void *context, size_t range, size_t worker) {
    (void)worker;
    const wave *w = context;
    size_t first = (w->first_range + range) * w->length;
    double *sums = w->step ? memset(w->sums + range * w->step, 0, w->step * sizeof *sums) : NULL;
    w->task(w->context, first, gs_min(first + w->length, w->count), sums);
}

/* Runs the ranges in waves, which bounds the memory of their sums. The sums are added in the order
 * of the ranges, so the size of a wave does not affect them. The additions are compensated, because
 * a line search compares sums that differ only in their last digits. */
static gs_status sum_waves(wave *w, size_t width, double *sums, gs_arena *arena, gs_call *call) {
    size_t ranges = gs_divide_up(w->count, w->length);
    size_t per_wave = gs_min(gs_max(gs_thread_count(), WAVE_SUMS / w->step), ranges);
    w->sums = gs_arena_alloc_raw(arena, gs_size_product(per_wave, w->step), sizeof(double));
    double *errors = gs_arena_doubles(arena, width);
    GS_TRY(gs_arena_check(arena, call));
    memset(sums, 0, width * sizeof *sums);
    for (; w->first_range < ranges; w->first_range += per_wave) {
        size_t count = gs_min(per_wave, ranges - w->first_range);
        GS_TRY(gs_parallel(count, run_range, w, call));
        for (size_t range = 0; range < count; range++)
            for (size_t j = 0; j < width; j++) {
                double term = w->sums[range * w->step + j], sum = sums[j] + term;
                errors[j] += gs_sum_error(sums[j], term, sum);
                sums[j] = sum;
            }
    }
    for (size_t j = 0; j < width; j++)
        sums[j] += isfinite(errors[j]) ? errors[j] : 0;
    return GS_OK;
}

gs_status gs_sum_ranges(size_t count, size_t cost, gs_range_task *task, const void *context,
                        size_t width, double *sums, gs_call *call) {
    size_t length = gs_max(GS_RANGE_ITEMS / gs_max(cost, 1), width ? MIN_SUMMED_ITEMS : 1);
    wave w = {task, context, count, gs_round_up(length, RANGE_MULTIPLE),
              .step = gs_round_up(width, GS_ALIGNMENT / sizeof(double))};
    if (width == 0)
        return gs_parallel(gs_divide_up(count, w.length), run_range, &w, call);
    gs_arena arena = {0};
    gs_status status = sum_waves(&w, width, sums, &arena, call);
    gs_arena_free(&arena);
    return status;
}
