#include "models/glm/shards/join.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A sketch is this, the classes' masses, the scalings, and then the saturated term's keys. Every
 * field of each is a double. */
typedef struct {
    double rows, sample_rows, scaled_rows;
    double weight_unit, weight_sum, weighted_rows; /* of the multipliers that are above 0 */
    double counted, observations, mass, mean_y, sd_y, count_rounding;
    gs_shift_summary shift;
    double constant;
} header;

enum {
    HEADER = sizeof(header) / sizeof(double),
    SCALING = sizeof(gs_scaling) / sizeof(double),
    KEYED = sizeof(gs_keyed) / sizeof(double),
};

static size_t keys_start(const gs_glm_design *design) {
    return HEADER + gs_glm_classes(design) + SCALING * design->columns;
}

size_t gs_sketch_size(const gs_glm *part) {
    return keys_start(&part->design) + KEYED * part->saturated.count;
}

void gs_sketch_write(const gs_glm *part, double *sketch) {
    const gs_glm_design *design = &part->design;
    const gs_summary *s = &part->summary;
    header h = {(double)design->rows,
                (double)part->sample_rows,
                (double)part->blocks.scaled_rows,
                part->sides.weight_unit,
                0,
                0,
                s->rows,
                s->observations,
                s->mass,
                s->mean_y,
                s->sd_y,
                s->count_rounding,
                s->shift,
                part->saturated.constant};
    for (size_t row = 0; row < design->rows; row++) {
        h.weight_sum += gs_multiplier(&part->sides, row);
        h.weighted_rows += gs_multiplier(&part->sides, row) > 0;
    }
    memcpy(sketch, &h, sizeof h);
    memcpy(sketch + HEADER, s->class_masses, gs_glm_classes(design) * sizeof(double));
    memcpy(sketch + HEADER + gs_glm_classes(design), part->scaling,
           design->columns * sizeof(gs_scaling));
    double *keys = sketch + keys_start(design);
    for (size_t i = 0; i < part->saturated.count; i++) {
        keys[KEYED * i] = part->saturated.keys[i];
        keys[KEYED * i + 1] = part->saturated.totals[i];
    }
}

typedef struct {
    gs_glm *model;
    const gs_sketch *sketches;
    header *headers;
    size_t count;
} joining;

/* Finds the unit of all the weights, and puts the masses in it. */
static void join_weights(const joining *j) {
    gs_glm *model = j->model;
    gs_summary *all = &model->summary;
    double weighted = 0, mean = 0;
    for (size_t i = 0; i < j->count; i++)
        weighted += j->headers[i].weighted_rows;
    for (size_t i = 0; weighted > 0 && i < j->count; i++)
        mean += j->headers[i].weight_sum / weighted * j->headers[i].weight_unit;
    model->sides.weight_unit = mean > 0 ? gs_weight_unit(mean) : 1;
    for (size_t i = 0; i < j->count; i++) {
        header *h = &j->headers[i];
        double ratio = h->weight_unit / model->sides.weight_unit;
        h->mass *= ratio;
        all->mass += h->mass;
        all->count_rounding += h->count_rounding * ratio;
        all->rows += h->counted;
        all->observations += h->observations;
        for (size_t c = 0; c < gs_glm_classes(&model->design); c++)
            all->class_masses[c] += j->sketches[i].numbers[HEADER + c] * ratio;
    }
}

static void join_outcomes(const joining *j) {
    gs_summary *all = &j->model->summary;
    gs_shift_summary shift = {.least = INFINITY, .most = -INFINITY};
    const header *end = j->headers + j->count, *first = j->headers;
    while (first->mass == 0)
        first++;
    double distance = 0, squares = 0,
           exponentials = 0; /* from the first, so a constant y stays so */
    for (const header *h = first; h < end; h++) {
        distance += h->mass / all->mass * (h->mean_y - first->mean_y);
        shift.mean += h->mass / all->mass * h->shift.mean;
        shift.least = h->mass > 0 ? fmin(shift.least, h->shift.least) : shift.least;
        shift.most = h->mass > 0 ? fmax(shift.most, h->shift.most) : shift.most;
    }
    all->mean_y = first->mean_y + distance;
    for (const header *h = first; h < end; h++)
        if (h->mass > 0) {
            squares += h->mass * (pow(h->sd_y, 2) + pow(h->mean_y - all->mean_y, 2));
            exponentials += h->mass * exp(h->shift.log_mean_exp - shift.most);
        }
    all->sd_y = gs_needs_spread(j->model->design.family) ? sqrt(squares / all->mass) : 0;
    shift.log_mean_exp = shift.most + log(exponentials / all->mass);
    all->shift = shift;
}

typedef struct {
    gs_scaling scaling;
    double share; /* of the rows that count */
} piece;

static int by_centre(const void *left, const void *right) {
    double a = ((const piece *)left)->scaling.centre, b = ((const piece *)right)->scaling.centre;
    return (a > b) - (a < b);
}

/* The centre is the parts' median one. The reach is a bound, which is 0 only for a constant. */
static gs_scaling join_column(const piece *pieces, piece *sorted, size_t count) {
    memcpy(sorted, pieces, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_centre);
    gs_scaling all = {.least = INFINITY, .most = -INFINITY};
    double below = 0, variance = 0;
    for (size_t i = 0; i < count && below <= 0.5; below += sorted[i++].share)
        all.centre = sorted[i].scaling.centre;
    for (const piece *p = pieces; p < pieces + count; p++) {
        all.reach =
            fmax(all.reach, p->scaling.reach + fabs(p->scaling.centre / 2 - all.centre / 2));
        all.least = fmin(all.least, p->scaling.least);
        all.most = fmax(all.most, p->scaling.most);
    }
    all.scale = gs_column_scale(fmin(all.reach, DBL_MAX), all.centre);
    for (size_t i = 0; i < count; i++) {
        gs_scaling own = pieces[i].scaling, *seen = &sorted[i].scaling; /* on the common scale */
        double ratio = gs_is_constant(&own) ? 0 : own.scale / all.scale;
        seen->stored_mean =
            (own.centre / all.scale - all.centre / all.scale) + ratio * own.stored_mean;
        seen->stored_sd = ratio * own.stored_sd;
        all.stored_mean += pieces[i].share * seen->stored_mean;
        all.rounding += pieces[i].share * ratio * ratio * own.rounding;
        all.linear_rounding += pieces[i].share * ratio * ratio * own.linear_rounding;
    }
    for (size_t i = 0; i < count; i++)
        variance += pieces[i].share * (pow(sorted[i].scaling.stored_sd, 2) +
                                       pow(sorted[i].scaling.stored_mean - all.stored_mean, 2));
    all.stored_sd = sqrt(variance);
    return all;
}

static gs_status join_columns(const joining *j, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &j->model->design;
    piece *pieces = gs_arena_take(arena, 2 * j->count, sizeof *pieces);
    GS_TRY(gs_arena_check(arena, call));
    double rows = 0;
    for (size_t i = 0; i < j->count; i++)
        rows += j->headers[i].scaled_rows;
    for (size_t column = 0; column < design->columns; column++) {
        size_t place = HEADER + gs_glm_classes(design) + SCALING * column, count = 0;
        for (size_t i = 0; i < j->count; i++) {
            memcpy(&pieces[count].scaling, j->sketches[i].numbers + place, sizeof(gs_scaling));
            pieces[count].share = j->headers[i].scaled_rows / rows;
            count += j->headers[i].scaled_rows > 0;
        }
        j->model->scaling[column] = join_column(pieces, pieces + j->count, count);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static gs_keyed read_listed(const gs_family *family, const void *list, size_t i) {
    (void)family;
    return ((const gs_keyed *)list)[i];
}

static gs_status join_saturated(const joining *j, gs_arena *arena, gs_call *call) {
    gs_glm *model = j->model;
    size_t start = keys_start(&model->design), count = 0;
    model->saturated.family = model->design.family;
    for (size_t i = 0; i < j->count; i++) {
        model->saturated.constant += j->headers[i].constant;
        count += (j->sketches[i].size - start) / KEYED;
    }
    gs_keyed *list = gs_arena_take(arena, count, sizeof *list), *next = list;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < j->count; i++) {
        size_t own = (j->sketches[i].size - start) / KEYED;
        memcpy(next, j->sketches[i].numbers + start, own * sizeof *list);
        next += own;
    }
    return gs_saturated_count(&model->saturated, count, read_listed, list, &model->arena, call);
}

static gs_status refuse_sketch(gs_call *call) {
    return GS_FAIL(
        call, GS_ERROR_VALUE,
        "a part is not of this model; every worker needs the client's version of gpustat");
}

static gs_status join(joining *j, gs_glm_input input, gs_arena *arena, gs_call *call) {
    gs_glm *model = j->model;
    j->headers = gs_arena_take(arena, j->count, sizeof(header));
    GS_TRY(gs_arena_check(arena, call));
    size_t sample_rows = input.x.rows = 0;
    for (size_t i = 0; i < j->count; i++) {
        if (j->sketches[i].size >= HEADER)
            memcpy(&j->headers[i], j->sketches[i].numbers, sizeof(header));
        const header *h = &j->headers[i];
        if (!(h->sample_rows >= 1 && h->rows >= h->sample_rows && h->rows < 0x1p53))
            return refuse_sketch(call);
        input.x.rows += (size_t)h->rows;
        sample_rows += (size_t)h->sample_rows;
    }
    GS_TRY(gs_glm_describe(model, &input, call));
    model->sample_rows = sample_rows;
    for (size_t i = 0; i < j->count; i++)
        if (j->sketches[i].size < keys_start(&model->design))
            return refuse_sketch(call);
    model->summary.class_masses = gs_arena_doubles(&model->arena, GS_GLM_MAX_CLASSES);
    model->summary.first_fraction = model->design.rows; /* each part knows its own */
    GS_TRY(gs_arena_check(&model->arena, call));
    join_weights(j);
    GS_TRY(gs_require_rows(&model->summary, &model->design, call));
    if (!(model->summary.mass > 0))
        return refuse_sketch(call);
    join_outcomes(j);
    gs_glm_choose_centres(model);
    GS_TRY(join_saturated(j, arena, call));
    GS_TRY(join_columns(j, arena, call));
    return gs_glm_map_to_stored(model, call);
}

gs_status gs_glm_join(gs_glm *model, const gs_glm_input *input, const gs_sketch *sketches,
                      size_t count, gs_parts parts, gs_call *call) {
    *model = (gs_glm){0};
    gs_arena arena = {0};
    gs_status status = join(&(joining){model, sketches, NULL, count}, *input, &arena, call);
    gs_arena_free(&arena);
    model->parts = parts;
    return status;
}
