/* Sorts each row chunk's rows by cluster, and sums their scores as segments. */
#include "models/glm/rows/clusters.h"

#include <string.h>

#include "backend/cpu/sort.h"
#include "backend/cpu/threads.h"
#include "design/interleave.h"
#include "kernels/math/glm/row.h"
#include "models/glm/rows/probe.h"
#include "models/glm/rows/rows.h"
#include "models/glm/visit.h"

enum { TASK_ROWS = 1 << 14, TASK_VALUES = 1 << 16, ROWS_AHEAD = 8 };

/* Sums for a few of many keys. They are all 0 between uses. */
typedef struct {
    double *sums; /* for each key and predictor */
    bool *is_used;
    uint32_t *used;
    size_t count;
} accumulator;

struct gs_score_scratch {
    accumulator levels, columns;
    int32_t *positions;
    double *values;
};

/* --- The dense columns --- */

typedef struct {
    gs_cluster_scores *scores;
    const gs_query *query;
    const int32_t *codes;
    /* The rest is for the current row chunk. Its segments are the clusters that it has rows of. */
    size_t first_row, component;
    gs_glm_rows rows;
    double *probe_residuals;
    double unit; /* the device sees the scores divided by this, as it may work in float32 */
    gs_segments segments;
    gs_buffer order;
    uint32_t *clusters; /* of the segments */
    size_t first_sum, sum_count;
    double *sums; /* `sum_count` for each segment */
} summing;

static void write_scores(const void *context, const gs_glm_tile *tile, double *out) {
    const summing *s = context;
    size_t predictors = s->scores->predictors;
    if (s->probe_residuals)
        memcpy(out, s->probe_residuals + tile->first, GS_TILE_ROWS * sizeof *out);
    else
        gs_tile_scores(tile, s->component, out);
    for (size_t i = 0; !s->probe_residuals && i < GS_TILE_ROWS; i++)
        out[i] = gs_times(tile->scaled_weights[i], out[i]);
    for (size_t i = 0; s->scores->row_scores && s->component < predictors && i < tile->count; i++)
        s->scores->row_scores[(s->first_row + tile->first + i) * predictors + s->component] =
            out[i];
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        out[i] /= s->unit;
}

static void add_segment(void *context, size_t segment, size_t worker) {
    (void)worker;
    const summing *s = context;
    double *dense = s->scores->dense + s->clusters[segment] * s->scores->width + s->first_sum;
    for (size_t j = 0; j < s->sum_count; j++)
        dense[j] += s->unit * s->sums[segment * s->sum_count + j];
}

static gs_status sum_columns(summing *s, const gs_weighted_columns *columns, gs_call *call) {
    const gs_glm_design *design = &s->rows.model->design;
    gs_segment_job job = {.dtype = design->compute, .width = columns->count, .indices = s->order};
    gs_status status = gs_interleave(columns, design->device, &job.source, call);
    if (status == GS_OK)
        status = gs_sum_segments_to_host(&s->segments, &job, s->sums, call);
    gs_buffer_release(&job.source);
    GS_TRY(status);
    s->sum_count = columns->count;
    GS_TRY(gs_parallel_steps(s->segments.count, TASK_ROWS, add_segment, s, call));
    s->first_sum += columns->count;
    return GS_OK;
}

/* A cutpoint's score multiplies only the constant. A column takes room for its rows and for two
 * stages of sums, so where memory is short a batch is a third of the columns. */
static gs_status sum_component(summing *s, gs_call *call) {
    gs_weighted_columns columns = {.x = gs_glm_x(&s->rows.model->design)};
    size_t end = s->component < s->scores->predictors ? columns.x.columns + 1 : 1;
    size_t batch = s->scores->model->chunks.count > 1 ? gs_divide_up(end, 3) : end;
    gs_status status = gs_glm_upload_rows(&s->rows, write_scores, s, 1, &columns.weights, call);
    for (; status == GS_OK && columns.first < end; columns.first += columns.count) {
        columns.count = gs_min(gs_min(batch, GS_INTERLEAVED_COLUMNS), end - columns.first);
        status = sum_columns(s, &columns, call);
    }
    gs_buffer_release(&columns.weights);
    return status;
}

static gs_status find_segments(summing *s, const gs_glm_design *design, gs_arena *arena,
                               gs_call *call) {
    const gs_cluster_scores *scores = s->scores;
    size_t count = 0, rows = design->rows;
    bool is_sorted = scores->order && rows == scores->model->design.rows;
    uint32_t *starts = gs_arena_alloc_raw(arena, scores->count + 1, sizeof *starts);
    uint32_t *order = is_sorted ? scores->order : gs_arena_alloc_raw(arena, rows, sizeof *order);
    s->clusters = gs_arena_alloc_raw(arena, gs_min(rows, scores->count), sizeof *s->clusters);
    GS_TRY(gs_arena_check(arena, call));
    if (is_sorted)
        memcpy(starts, scores->starts, (scores->count + 1) * sizeof *starts);
    else
        GS_TRY(gs_sort_by_level(s->codes + s->first_row, rows, scores->count, starts, order, call));
    for (size_t cluster = 0; cluster < scores->count; cluster++)
        if (starts[cluster + 1] > starts[count]) {
            s->clusters[count++] = (uint32_t)cluster;
            starts[count] = starts[cluster + 1];
        }
    GS_TRY(gs_segments_init(&s->segments, design->device, starts, count, call));
    GS_TRY(gs_buffer_allocate(&s->order, design->device, rows * sizeof *order, call));
    return gs_buffer_upload(&s->order, order, s->order.bytes, call);
}

static gs_status sum_chunk(summing *s, const gs_glm *chunk, gs_arena *arena, gs_call *call) {
    gs_cluster_scores *scores = s->scores;
    GS_TRY(find_segments(s, &chunk->design, arena, call));
    s->sums = gs_arena_alloc_raw(
        arena, s->segments.count * gs_min(GS_INTERLEAVED_COLUMNS, scores->width), sizeof(double));
    s->rows = (gs_glm_rows){.model = chunk};
    s->unit = s->query->probe ? 1 : chunk->design.y_scale;
    GS_TRY(s->query->probe
               ? gs_probe_residuals(chunk, s->query, arena, &s->probe_residuals, call)
               : gs_glm_rows_init(&s->rows, chunk, s->query->standardized, arena, call));
    for (; s->component < scores->components; s->component++)
        GS_TRY(sum_component(s, call));
    if (!scores->chunks)
        return GS_OK;
    scores->chunk_rows = gs_max(scores->chunk_rows, chunk->design.rows);
    return gs_download_terms(&scores->chunks[scores->chunk_count++], chunk->design.stored_terms, 0,
                             chunk->design.tiles, call);
}

static gs_status visit_chunk(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    summing s = *(const summing *)context;
    gs_arena arena = {0};
    s.first_row = first;
    gs_status status = sum_chunk(&s, chunk, &arena, call);
    gs_segments_release(&s.segments);
    gs_buffer_release(&s.order);
    gs_arena_free(&arena);
    return status;
}

/* --- Setting up --- */

static accumulator allocate_accumulator(gs_cluster_scores *s, size_t keys) {
    return (accumulator){gs_arena_doubles(&s->arena, keys * s->predictors),
                         gs_arena_alloc(&s->arena, keys, sizeof(bool)),
                         gs_arena_alloc_raw(&s->arena, keys, sizeof(uint32_t)), 0};
}

static size_t count_factor_entries(const gs_terms *terms) {
    size_t count = 0;
    for (const gs_term *term = terms->terms; term < terms->terms + terms->factor_count; term++) {
        const size_t *starts = terms->by_level.starts + term->first_level;
        size_t longest = 0;
        for (size_t level = 0; level < term->level_count; level++)
            longest = gs_max(longest, starts[level + 1] - starts[level]);
        count += longest;
    }
    return count;
}

static gs_status prepare_terms(gs_cluster_scores *s, const int32_t *codes, gs_call *call) {
    const gs_glm_design *design = &s->model->design;
    size_t size = gs_glm_standardized_size(design);
    s->factor_entries = count_factor_entries(design->terms);
    s->row_scores = gs_arena_alloc_raw(&s->arena, design->rows * s->predictors, sizeof(double));
    s->starts = gs_arena_alloc_raw(&s->arena, s->count + 1, sizeof *s->starts);
    s->order = gs_arena_alloc_raw(&s->arena, design->rows, sizeof *s->order);
    s->chunks = gs_arena_alloc(&s->arena, gs_max(s->model->chunks.count, 1), sizeof *s->chunks);
    s->scratch = gs_arena_alloc(&s->arena, gs_thread_count(), sizeof *s->scratch);
    for (size_t worker = 0; s->scratch && worker < gs_thread_count(); worker++)
        s->scratch[worker] =
            (gs_score_scratch){allocate_accumulator(s, design->terms->levels),
                               allocate_accumulator(s, design->columns),
                               gs_arena_alloc_raw(&s->arena, size, sizeof(int32_t)),
                               gs_arena_alloc_raw(&s->arena, size, sizeof(double))};
    GS_TRY(gs_arena_check(&s->arena, call));
    return gs_sort_by_level(codes, design->rows, s->count, s->starts, s->order, call);
}

static void find_positions(gs_cluster_scores *s) {
    const gs_glm_design *design = &s->model->design;
    size_t *position = s->positions;
    for (size_t k = 0; k < s->predictors; k++) {
        size_t first = *position++ = k * (design->columns + 1);
        for (size_t j = 0; j < gs_glm_dense_count(design); j++)
            *position++ = first + 1 + (design->terms ? design->terms->dense_columns[j] : j);
    }
    for (size_t c = 0; c < s->components - s->predictors; c++)
        *position++ = gs_glm_coefficient_count(design) + c;
}

gs_status gs_cluster_scores_init(gs_cluster_scores *s, const gs_glm *model, const gs_query *query,
                                 gs_clusters clusters, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t predictors = query->probe ? 1 : design->predictors;
    size_t cutpoints = query->probe ? 0 : gs_glm_cutpoint_count(design);
    *s = (gs_cluster_scores){model, clusters.count, predictors, predictors + cutpoints,
                             .width = predictors * (gs_glm_dense_count(design) + 1) + cutpoints};
    if (design->rows >= UINT32_MAX || clusters.count >= INT32_MAX)
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "cluster errors take fewer than 2^32 rows and 2^31 clusters in one process; "
                       "use gpustat.distributed.GLM");
    int32_t *codes = gs_arena_alloc_raw(&s->arena, design->rows, sizeof *codes);
    s->positions = gs_arena_alloc(&s->arena, s->width, sizeof *s->positions);
    s->dense = gs_arena_doubles(&s->arena, gs_size_product(s->count, s->width));
    GS_TRY(gs_arena_check(&s->arena, call));
    find_positions(s);
    for (size_t row = 0; row < design->rows; row++)
        codes[row] = (int32_t)clusters.groups[row];
    if (design->terms)
        GS_TRY(prepare_terms(s, codes, call));
    return gs_glm_visit(model, visit_chunk, &(summing){s, query, .codes = codes}, call);
}

void gs_cluster_scores_release(gs_cluster_scores *scores) {
    for (size_t k = 0; k < scores->chunk_count; k++)
        gs_release_terms(&scores->chunks[k]);
    gs_arena_free(&scores->arena);
}

/* --- The terms' columns --- */

static void accumulate(accumulator *a, size_t key, double factor, const double *values,
                       size_t count) {
    if (!a->is_used[key]) {
        a->is_used[key] = true;
        a->used[a->count++] = (uint32_t)key;
    }
    for (size_t k = 0; k < count; k++)
        a->sums[key * count + k] += factor * values[k];
}

static void clear(accumulator *a, size_t key, size_t count) {
    a->is_used[key] = false;
    for (size_t k = 0; k < count; k++)
        a->sums[key * count + k] = 0;
}

/* Returns the chunk that has this row of the model, and converts the row to one of the chunk's. */
static const gs_stored_terms *find_chunk(const gs_cluster_scores *s, size_t *row) {
    size_t chunk = s->chunk_count > 1 ? *row / s->chunk_rows : 0;
    *row -= chunk * s->chunk_rows;
    return &s->chunks[chunk];
}

GS_INLINE void prefetch_row(const gs_cluster_scores *s, size_t row) {
    __builtin_prefetch(s->row_scores + row * s->predictors);
    gs_term_rows z = gs_host_term_rows(find_chunk(s, &row));
    for (size_t factor = 0; factor < z.factor_count; factor++)
        __builtin_prefetch(z.codes + gs_code_index(z, row, factor));
}

static void add_row(const gs_cluster_scores *s, size_t row, accumulator *levels) {
    if (!gs_is_active_row(&s->model->row_data, row))
        return;
    const double *scores = s->row_scores + row * s->predictors;
    const gs_stored_terms *chunk = find_chunk(s, &row);
    gs_term_rows z = gs_host_term_rows(chunk);
    for (size_t factor = 0; factor < z.factor_count; factor++) {
        double value = factor < z.plain_count
                           ? 1
                           : gs_term_value(chunk, &chunk->values, gs_value_index(z, row, factor));
        accumulate(levels, z.codes[gs_code_index(z, row, factor)], value, scores, s->predictors);
    }
    if (!z.row_starts)
        return;
    for (size_t k = z.row_starts[row]; k < z.row_starts[row + 1]; k++)
        accumulate(levels, z.indices[k], gs_term_value(chunk, &chunk->sparse_values, k), scores,
                   s->predictors);
}

/* Sums a cluster's rows by level, and then the levels by column. A constant column is stored as
 * zeros. */
static void sum_terms(const gs_cluster_scores *s, size_t cluster, accumulator *levels,
                      accumulator *columns) {
    const gs_terms *terms = s->model->design.terms;
    const gs_contrasts *c = &terms->by_level;
    for (size_t k = s->starts[cluster]; k < s->starts[cluster + 1]; k++) {
        prefetch_row(s, s->order[gs_min(k + ROWS_AHEAD, s->model->design.rows - 1)]);
        add_row(s, s->order[k], levels);
    }
    for (size_t i = 0; i < levels->count; i++) {
        size_t level = levels->used[i];
        for (size_t k = c->starts[level]; k < c->starts[level + 1]; k++)
            if (terms->shifts[c->indices[k]] == 0)
                accumulate(columns, c->indices[k], c->weights[k],
                           levels->sums + level * s->predictors, s->predictors);
        clear(levels, level, s->predictors);
    }
}

size_t gs_cluster_entry_bound(const gs_cluster_scores *s, size_t cluster) {
    const gs_terms *terms = s->model->design.terms;
    if (!terms)
        return s->width;
    size_t count = (s->starts[cluster + 1] - s->starts[cluster]) * s->factor_entries;
    for (size_t k = s->starts[cluster]; gs_has_sparse_term(terms) && k < s->starts[cluster + 1];
         k++) {
        size_t row = s->order[k];
        const uint32_t *starts = gs_host_term_rows(find_chunk(s, &row)).row_starts;
        count += starts[row + 1] - starts[row];
    }
    return s->width + s->predictors * gs_min(count, terms->columns - terms->dense_count);
}

size_t gs_cluster_entries(const gs_cluster_scores *s, size_t cluster, size_t worker,
                          int32_t *positions, double *values) {
    size_t count = s->width, dim = s->model->design.columns + 1;
    memcpy(values, s->dense + cluster * count, count * sizeof *values);
    for (size_t j = 0; j < count; j++)
        positions[j] = (int32_t)s->positions[j];
    if (!s->scratch)
        return count;
    accumulator levels = s->scratch[worker].levels, columns = s->scratch[worker].columns;
    sum_terms(s, cluster, &levels, &columns);
    for (size_t i = 0; i < columns.count; i++) {
        size_t column = columns.used[i];
        for (size_t k = 0; k < s->predictors; k++, count++) {
            positions[count] = (int32_t)(k * dim + 1 + column);
            values[count] = columns.sums[column * s->predictors + k];
        }
        clear(&columns, column, s->predictors);
    }
    return count;
}

void gs_cluster_score(const gs_cluster_scores *s, size_t cluster, size_t worker, double *vector) {
    memset(vector, 0, gs_glm_standardized_size(&s->model->design) * sizeof *vector);
    if (!s->scratch) {
        for (size_t j = 0; j < s->width; j++)
            vector[s->positions[j]] = s->dense[cluster * s->width + j];
        return;
    }
    const gs_score_scratch *scratch = &s->scratch[worker];
    size_t count = gs_cluster_entries(s, cluster, worker, scratch->positions, scratch->values);
    for (size_t i = 0; i < count; i++)
        vector[scratch->positions[i]] = scratch->values[i];
}

typedef struct {
    const gs_cluster_scores *scores;
    size_t first, size;
    double *rows;
} row_writing;

static void write_row(void *context, size_t i, size_t worker) {
    const row_writing *w = context;
    gs_cluster_score(w->scores, w->first + i, worker, w->rows + i * w->size);
}

gs_status gs_cluster_score_rows(const gs_cluster_scores *scores, size_t first, size_t count,
                                double *rows, gs_call *call) {
    size_t size = gs_glm_standardized_size(&scores->model->design);
    size_t cost = size + scores->model->design.rows / scores->count;
    return gs_parallel_steps(count, gs_divide_up(TASK_VALUES, cost), write_row,
                             &(row_writing){scores, first, size, rows}, call);
}
