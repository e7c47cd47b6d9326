/* Shares the sums among the threads. A task has one panel of cases and one range of rows. */
#include "models/glm/predict/averages.h"

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "models/glm/rows/rows.h"
#include "models/glm/visit.h"

GS_SIMD_VARIANTS(gs_average_loops, gs_average_loops);

enum { WANTED_TASKS = 64, MIN_RANGE_ROWS = 2048, MAX_PARTIAL_SUMS = 1 << 22 };

typedef struct {
    const gs_averages *job;
    size_t ranges, panel_size;
    size_t first, end; /* the rows of this wave */
    double *partials;  /* the sums of the ranges after the first */
    double *scratch;   /* by worker */
} summation;

static void add_range(void *context, size_t task, size_t worker) {
    const summation *s = context;
    size_t panels = gs_average_panels(s->job), range = task / panels, rows = s->end - s->first;
    double *sums =
        range ? s->partials + (task - panels) * s->panel_size : s->job->sums + task * s->panel_size;
    GS_SIMD_CHOOSE(gs_average_loops, GS_COMPUTE_DOUBLE)
        ->add(s->job, task % panels, s->first + rows * range / s->ranges,
              s->first + rows * (range + 1) / s->ranges,
              s->scratch + worker * gs_average_scratch(s->job), sums);
}

/* Bounds a task's work, so that Ctrl-C is seen soon. */
static size_t max_task_rows(const gs_averages *job) {
    size_t columns = job->x.dense.columns + job->x.term_count + job->z.dense.columns +
                     job->z.term_count + GS_ROW_COST;
    return gs_divide_up((size_t)1 << 23, columns * job->means * job->predictors);
}

gs_status gs_sum_averages(const gs_averages *job, gs_call *call) {
    size_t rows = job->z.dense.rows, panels = gs_average_panels(job);
    summation s = {job, .panel_size = job->group_count * gs_average_entries(job) * GS_PANEL_CASES};
    size_t size = panels * s.panel_size;
    s.ranges = gs_clamp(gs_min(rows / MIN_RANGE_ROWS, MAX_PARTIAL_SUMS / size), 1,
                        gs_divide_up(WANTED_TASKS, panels));
    gs_arena arena = {0};
    s.partials = gs_arena_doubles(&arena, (s.ranges - 1) * size);
    s.scratch = gs_arena_doubles(&arena, gs_thread_count() * gs_average_scratch(job));
    gs_status status = gs_arena_check(&arena, call);
    for (; status == GS_OK && s.first < rows; s.first = s.end) {
        s.end = gs_min(s.first + s.ranges * max_task_rows(job), rows);
        status = gs_parallel(s.ranges * panels, add_range, &s, call);
    }
    for (size_t range = 1; status == GS_OK && range < s.ranges; range++)
        for (size_t i = 0; i < size; i++)
            job->sums[i] += s.partials[(range - 1) * size + i];
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    size_t rows, count;    /* of the whole model, and of the vectors */
    const double *vectors; /* from the chunk's first row */
    double *chunk_sums, *sums;
} projection;

static void copy_vectors(const void *context, const gs_glm_tile *tile, double *out) {
    const projection *p = context;
    for (size_t v = 0; v < p->count; v++)
        for (size_t i = 0; i < GS_TILE_ROWS; i++)
            *out++ = i < tile->count ? p->vectors[v * p->rows + tile->first + i] : 0;
}

static gs_status project_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    const projection *all = context;
    size_t width = chunk->design.columns + 1;
    for (size_t done = 0; done < all->count; done += GS_MAX_ROW_VECTORS) {
        projection some = {all->rows, gs_min(GS_MAX_ROW_VECTORS, all->count - done),
                           .vectors = all->vectors + done * all->rows + first};
        GS_TRY(gs_glm_project_rows(&(gs_glm_rows){.model = chunk}, copy_vectors, &some, some.count,
                                   all->chunk_sums, call));
        for (size_t j = 0; j < some.count * width; j++)
            all->sums[done * width + j] += all->chunk_sums[j];
    }
    return GS_OK;
}

gs_status gs_stored_column_sums(const gs_glm *model, size_t count, const double *vectors,
                                double *sums, gs_call *call) {
    size_t width = model->design.columns + 1;
    gs_arena arena = {0};
    double *chunk_sums = gs_arena_doubles(&arena, gs_min(count, GS_MAX_ROW_VECTORS) * width);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status =
            gs_glm_visit(model, project_chunk,
                         &(projection){model->design.rows, count, vectors, chunk_sums, sums}, call);
    for (double *block = sums; block < sums + count * width; block += width)
        for (size_t j = 1; j < width; j++)
            block[j] =
                block[j] * model->scaling[j - 1].scale + block[0] * model->scaling[j - 1].centre;
    gs_arena_free(&arena);
    return status;
}
