/* Both forms take the clusters a batch at a time, on all the threads. */
#include "models/glm/rows/cluster_meat.h"

#include <string.h>

#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"
#include "linalg/host/tsqr.h"

enum { MAX_STRIPES = 32, TASK_WORK = 1 << 22, BATCH_ENTRIES = 1 << 21, TASK_ENTRIES = 1 << 14 };

/* Each stripe factors its own share of the clusters, `per_task` of them in each round. */
typedef struct {
    const gs_cluster_scores *scores;
    size_t size, first, per_task;
    gs_tsqr stripes[MAX_STRIPES];
    double *vectors[MAX_STRIPES];
} factoring;

static void factor_stripe(void *context, size_t stripe, size_t worker) {
    factoring *f = context;
    size_t first = f->first + stripe * f->per_task;
    gs_tsqr qr = f->stripes[stripe];
    for (size_t i = first; i < gs_min(first + f->per_task, f->scores->count); i++) {
        gs_cluster_score(f->scores, i, worker, f->vectors[stripe]);
        gs_tsqr_add_row(&qr, f->vectors[stripe]);
    }
    f->stripes[stripe] = qr;
}

static gs_status factor_meat(const gs_cluster_scores *scores, double *r, gs_arena *arena,
                             gs_call *call) {
    size_t size = gs_glm_standardized_size(&scores->model->design);
    size_t work = size * size + 64 * scores->model->design.rows / scores->count;
    factoring f = {scores, size, .per_task = gs_divide_up(TASK_WORK, work)};
    /* Merging a stripe costs as much as `size` more clusters. */
    size_t stripes = gs_clamp(scores->count / gs_max(16 * size, f.per_task), 1,
                              gs_clamp(TASK_WORK / (size * size), 1, MAX_STRIPES));
    for (size_t k = 0; k < stripes; k++) {
        f.stripes[k] = gs_tsqr_alloc(arena, size);
        f.vectors[k] = gs_arena_doubles(arena, size);
    }
    GS_TRY(gs_arena_check(arena, call));
    for (; f.first < scores->count; f.first += stripes * f.per_task) {
        GS_TRY(gs_parallel(stripes, factor_stripe, &f, call));
        GS_TRY(gs_poll(call));
    }
    for (size_t k = 1; k < stripes; k++) {
        gs_tsqr_flush(&f.stripes[k]);
        GS_TRY(gs_tsqr_add_rows(f.stripes, f.stripes[k].r, size, call));
    }
    gs_tsqr_flush(f.stripes);
    memcpy(r, f.stripes->r, size * size * sizeof *r);
    return GS_OK;
}

gs_status gs_factor_meat(const gs_cluster_scores *scores, double *r, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = factor_meat(scores, r, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* The entries of a batch of clusters. Each cluster has room for its bound, and the places that it
 * leaves have the position -1. */
typedef struct {
    const gs_cluster_scores *scores;
    size_t size, first, count;
    uint32_t *places; /* where each cluster's entries begin */
    int32_t *positions;
    double *values;
    uint32_t *firsts;         /* for each entry, the first of its cluster */
    uint32_t *starts, *order; /* the entries by position */
    double *meat;
} batch;

static void write_entries(void *context, size_t i, size_t worker) {
    const batch *b = context;
    size_t place = b->places[i];
    size_t end = place + gs_cluster_entries(b->scores, b->first + i, worker, b->positions + place,
                                            b->values + place);
    for (size_t at = place; at < end; at++)
        b->firsts[at] = (uint32_t)place;
    for (size_t at = end; at < b->places[i + 1]; at++)
        b->positions[at] = -1;
}

/* Each pair of a cluster's entries is added once, to the row of the later one. Working by rows
 * keeps the sums in the cache, and their order fixed. */
static void add_products(void *context, size_t position, size_t worker) {
    (void)worker;
    const batch b = *(const batch *)context;
    double *row = b.meat + position * b.size;
    for (size_t k = b.starts[position]; k < b.starts[position + 1]; k++) {
        size_t entry = b.order[k];
        double value = b.values[entry];
        for (size_t at = b.firsts[entry]; at <= entry; at++)
            row[b.positions[at]] += value * b.values[at];
    }
}

static gs_status add_batch(batch *b, gs_call *call) {
    size_t entries = 0;
    for (b->count = 0; entries < BATCH_ENTRIES && b->first + b->count < b->scores->count;) {
        entries += gs_cluster_entry_bound(b->scores, b->first + b->count);
        b->places[++b->count] = (uint32_t)entries;
    }
    GS_TRY(gs_parallel_steps(b->count, gs_divide_up(TASK_ENTRIES * b->count, entries),
                             write_entries, b, call));
    GS_TRY(gs_sort_by_level(b->positions, entries, b->size, b->starts, b->order, call));
    return gs_parallel(b->size, add_products, b, call);
}

static gs_status sum_meat(batch *b, gs_arena *arena, gs_call *call) {
    size_t n = b->size, room = gs_min(BATCH_ENTRIES, b->scores->count * n) + n;
    b->places = gs_arena_alloc(arena, gs_min(b->scores->count, room) + 1, sizeof *b->places);
    b->positions = gs_arena_alloc_raw(arena, room, sizeof *b->positions);
    b->values = gs_arena_alloc_raw(arena, room, sizeof *b->values);
    b->firsts = gs_arena_alloc_raw(arena, room, sizeof *b->firsts);
    b->order = gs_arena_alloc_raw(arena, room, sizeof *b->order);
    b->starts = gs_arena_alloc_raw(arena, n + 1, sizeof *b->starts);
    GS_TRY(gs_arena_check(arena, call));
    for (; b->first < b->scores->count; b->first += b->count)
        GS_TRY(add_batch(b, call));
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < i; j++)
            b->meat[i * n + j] = b->meat[j * n + i] += b->meat[i * n + j];
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_sum_meat(const gs_cluster_scores *scores, double *meat, gs_call *call) {
    gs_arena arena = {0};
    batch b = {scores, gs_glm_standardized_size(&scores->model->design), .meat = meat};
    gs_status status = sum_meat(&b, &arena, call);
    gs_arena_free(&arena);
    return status;
}
