/* Writes a shard's summary, and merges the summaries of all the shards into one model. */
#include "models/glm/shards/join.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A shard's summary is this header, the class weights, the columns' scalings, and then the keys of
 * the saturated term. All of these consist only of doubles. */
typedef struct {
    double rows, subsample_rows, scaled_rows;
    /* `weight_sum` and `weighted_rows` are the sum and the number of the positive scaled
     * weights. */
    double weight_unit, weight_sum, weighted_rows;
    double active_rows, observations, total_weight, mean_y, sd_y, count_rounding;
    gs_offset_summary offset;
    double constant, has_terms;
} header;

enum {
    HEADER = sizeof(header) / sizeof(double),
    SCALING = sizeof(gs_scaling) / sizeof(double),
    KEYED = sizeof(gs_key_count) / sizeof(double),
};

static size_t keys_start(const gs_glm_design *design) {
    return HEADER + gs_glm_classes(design) + SCALING * design->columns;
}

size_t gs_shard_summary_size(const gs_glm *shard) {
    return keys_start(&shard->design) + KEYED * shard->saturated.count;
}

void gs_shard_summary_write(const gs_glm *shard, double *summary) {
    const gs_glm_design *design = &shard->design;
    const gs_data_summary *s = &shard->summary;
    header h = {(double)design->rows,
                (double)shard->subsample_rows,
                (double)shard->chunks.scaled_rows,
                shard->row_data.weight_unit,
                0,
                0,
                s->rows,
                s->observations,
                s->total_weight,
                s->mean_y,
                s->sd_y,
                s->count_rounding,
                s->offset,
                shard->saturated.constant,
                shard->has_terms};
    for (size_t row = 0; row < design->rows; row++) {
        h.weight_sum += gs_scaled_weight(&shard->row_data, row);
        h.weighted_rows += gs_scaled_weight(&shard->row_data, row) > 0;
    }
    memcpy(summary, &h, sizeof h);
    memcpy(summary + HEADER, s->class_weights, gs_glm_classes(design) * sizeof(double));
    memcpy(summary + HEADER + gs_glm_classes(design), shard->scaling,
           design->columns * sizeof(gs_scaling));
    double *keys = summary + keys_start(design);
    for (size_t i = 0; i < shard->saturated.count; i++) {
        keys[KEYED * i] = shard->saturated.keys[i];
        keys[KEYED * i + 1] = shard->saturated.totals[i];
    }
}

typedef struct {
    gs_glm *model;
    const gs_shard_summary *summaries;
    header *headers;
    size_t count;
} joining;

/* Chooses the weight unit for the whole model, and converts the shards' total weights to it. */
static void join_weights(const joining *j) {
    gs_glm *model = j->model;
    gs_data_summary *joined = &model->summary;
    double weighted = 0, mean = 0;
    for (size_t i = 0; i < j->count; i++)
        weighted += j->headers[i].weighted_rows;
    for (size_t i = 0; weighted > 0 && i < j->count; i++)
        mean += j->headers[i].weight_sum / weighted * j->headers[i].weight_unit;
    model->row_data.weight_unit = mean > 0 ? gs_weight_unit(mean) : 1;
    for (size_t i = 0; i < j->count; i++) {
        header *h = &j->headers[i];
        double ratio = h->weight_unit / model->row_data.weight_unit;
        h->total_weight *= ratio;
        joined->total_weight += h->total_weight;
        joined->count_rounding += h->count_rounding * ratio;
        joined->rows += h->active_rows;
        joined->observations += h->observations;
        for (size_t c = 0; c < gs_glm_classes(&model->design); c++)
            joined->class_weights[c] += j->summaries[i].numbers[HEADER + c] * ratio;
    }
}

static void join_outcomes(const joining *j) {
    gs_data_summary *joined = &j->model->summary;
    gs_offset_summary offset = {.min = INFINITY, .max = -INFINITY};
    const header *end = j->headers + j->count, *first = j->headers;
    while (first->total_weight == 0)
        first++;
    /* `distance` is measured from the first shard's mean, so that a constant y keeps its exact
     * mean. */
    double distance = 0, squares = 0, exponentials = 0;
    for (const header *h = first; h < end; h++) {
        distance += h->total_weight / joined->total_weight * (h->mean_y - first->mean_y);
        offset.mean += h->total_weight / joined->total_weight * h->offset.mean;
        offset.min = h->total_weight > 0 ? fmin(offset.min, h->offset.min) : offset.min;
        offset.max = h->total_weight > 0 ? fmax(offset.max, h->offset.max) : offset.max;
    }
    joined->mean_y = first->mean_y + distance;
    for (const header *h = first; h < end; h++)
        if (h->total_weight > 0) {
            squares += h->total_weight * (pow(h->sd_y, 2) + pow(h->mean_y - joined->mean_y, 2));
            exponentials += h->total_weight * exp(h->offset.log_mean_exp - offset.max);
        }
    joined->sd_y =
        gs_needs_sd_y(j->model->design.family) ? sqrt(squares / joined->total_weight) : 0;
    offset.log_mean_exp = offset.max + log(exponentials / joined->total_weight);
    joined->offset = offset;
}

typedef struct {
    gs_scaling scaling;
    double fraction; /* this shard's fraction of the active rows */
} shard_scaling;

static int by_centre(const void *left, const void *right) {
    double a = ((const shard_scaling *)left)->scaling.centre,
           b = ((const shard_scaling *)right)->scaling.centre;
    return (a > b) - (a < b);
}

/* The joined centre is the weighted median of the shards' centres. The joined `half_radius` is an
 * upper bound, which is 0 only for a constant column. */
static gs_scaling join_column(const shard_scaling *scalings, shard_scaling *sorted, size_t count) {
    memcpy(sorted, scalings, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_centre);
    gs_scaling joined = {.min = INFINITY, .max = -INFINITY};
    double below = 0, variance = 0;
    for (size_t i = 0; i < count && below <= 0.5; below += sorted[i++].fraction)
        joined.centre = sorted[i].scaling.centre;
    for (const shard_scaling *p = scalings; p < scalings + count; p++) {
        joined.half_radius =
            fmax(joined.half_radius,
                 p->scaling.half_radius + fabs(p->scaling.centre / 2 - joined.centre / 2));
        joined.min = fmin(joined.min, p->scaling.min);
        joined.max = fmax(joined.max, p->scaling.max);
    }
    joined.scale = gs_column_scale(fmin(joined.half_radius, DBL_MAX), joined.centre);
    for (size_t i = 0; i < count; i++) {
        /* `sorted` is reused for the shards' moments on the joined scale. */
        gs_scaling shard_column = scalings[i].scaling, *rescaled = &sorted[i].scaling;
        double ratio = gs_is_constant(&shard_column) ? 0 : shard_column.scale / joined.scale;
        rescaled->stored_mean =
            (shard_column.centre / joined.scale - joined.centre / joined.scale) +
            ratio * shard_column.stored_mean;
        rescaled->stored_sd = ratio * shard_column.stored_sd;
        joined.stored_mean += scalings[i].fraction * rescaled->stored_mean;
        joined.rounding += scalings[i].fraction * ratio * ratio * shard_column.rounding;
        joined.linear_rounding +=
            scalings[i].fraction * ratio * ratio * shard_column.linear_rounding;
    }
    for (size_t i = 0; i < count; i++)
        variance +=
            scalings[i].fraction * (pow(sorted[i].scaling.stored_sd, 2) +
                                    pow(sorted[i].scaling.stored_mean - joined.stored_mean, 2));
    joined.stored_sd = sqrt(variance);
    return joined;
}

static gs_status join_columns(const joining *j, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &j->model->design;
    shard_scaling *scalings = gs_arena_alloc(arena, 2 * j->count, sizeof *scalings);
    GS_TRY(gs_arena_check(arena, call));
    double rows = 0;
    for (size_t i = 0; i < j->count; i++)
        rows += j->headers[i].scaled_rows;
    for (size_t column = 0; column < design->columns; column++) {
        size_t position = HEADER + gs_glm_classes(design) + SCALING * column, count = 0;
        for (size_t i = 0; i < j->count; i++) {
            memcpy(&scalings[count].scaling, j->summaries[i].numbers + position,
                   sizeof(gs_scaling));
            scalings[count].fraction = j->headers[i].scaled_rows / rows;
            count += j->headers[i].scaled_rows > 0;
        }
        j->model->scaling[column] = join_column(scalings, scalings + j->count, count);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static gs_key_count read_listed(const gs_family *family, const void *list, size_t i) {
    (void)family;
    return ((const gs_key_count *)list)[i];
}

static gs_status join_saturated(const joining *j, gs_arena *arena, gs_call *call) {
    gs_glm *model = j->model;
    size_t start = keys_start(&model->design), count = 0;
    model->saturated.family = model->design.family;
    for (size_t i = 0; i < j->count; i++) {
        model->saturated.constant += j->headers[i].constant;
        count += (j->summaries[i].size - start) / KEYED;
    }
    gs_key_count *list = gs_arena_alloc(arena, count, sizeof *list), *next = list;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < j->count; i++) {
        size_t key_count = (j->summaries[i].size - start) / KEYED;
        memcpy(next, j->summaries[i].numbers + start, key_count * sizeof *list);
        next += key_count;
    }
    return gs_saturated_count(&model->saturated, count, read_listed, list, &model->arena, call);
}

static gs_status refuse_summary(gs_call *call) {
    return GS_FAIL(
        call, GS_ERROR_VALUE,
        "a shard is from another model; every worker needs the client's version of gpustat");
}

static gs_status join(joining *j, gs_glm_input input, gs_arena *arena, gs_call *call) {
    gs_glm *model = j->model;
    j->headers = gs_arena_alloc(arena, j->count, sizeof(header));
    GS_TRY(gs_arena_check(arena, call));
    size_t subsample_rows = input.x.rows = 0;
    for (size_t i = 0; i < j->count; i++) {
        if (j->summaries[i].size >= HEADER)
            memcpy(&j->headers[i], j->summaries[i].numbers, sizeof(header));
        const header *h = &j->headers[i];
        if (!(h->subsample_rows >= 1 && h->rows >= h->subsample_rows && h->rows < 0x1p53))
            return refuse_summary(call);
        input.x.rows += (size_t)h->rows;
        subsample_rows += (size_t)h->subsample_rows;
    }
    GS_TRY(gs_glm_describe(model, &input, call));
    model->subsample_rows = subsample_rows;
    for (size_t i = 0; i < j->count; i++) {
        if (j->summaries[i].size < keys_start(&model->design))
            return refuse_summary(call);
        model->has_terms |= j->headers[i].has_terms != 0;
    }
    model->summary.class_weights = gs_arena_doubles(&model->arena, GS_GLM_MAX_CLASSES);
    model->summary.first_fractional_row = model->design.rows; /* each shard reports its own */
    GS_TRY(gs_arena_check(&model->arena, call));
    join_weights(j);
    GS_TRY(gs_require_rows(&model->summary, &model->design, call));
    if (!(model->summary.total_weight > 0))
        return refuse_summary(call);
    join_outcomes(j);
    gs_glm_choose_centres(model);
    GS_TRY(join_saturated(j, arena, call));
    GS_TRY(join_columns(j, arena, call));
    return gs_glm_map_to_standardized(model, call);
}

gs_status gs_glm_join(gs_glm *model, const gs_glm_input *input, const gs_shard_summary *summaries,
                      size_t count, gs_shards shards, gs_call *call) {
    *model = (gs_glm){0};
    gs_arena arena = {0};
    gs_status status = join(&(joining){model, summaries, NULL, count}, *input, &arena, call);
    gs_arena_free(&arena);
    model->shards = shards;
    return status;
}
