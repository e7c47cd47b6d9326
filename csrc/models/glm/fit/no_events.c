/* A level with a dummy of its own is found from that dummy's count of events. A reference level has
 * none: it is what remains of a *parent*, which is the constant or another dummy, once the dummies
 * of a factor inside the parent are subtracted. X'X shows which dummies are disjoint, and which lie
 * inside others, so this needs nothing but queries. */
#include "models/glm/fit/no_events.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "models/glm/ask.h"
#include "models/glm/coordinates.h"
#include "models/glm/start.h"

/* Counts are whole numbers, and their sums are exact for the usual dummies. */
static const double count_noise = 1e-6;

/* A user's column that is 0 or one other value. Divided by that value, it is `slope` times a row of
 * X'X's columns, plus `constant`. */
typedef struct {
    size_t parameter, stored;
    double value, slope, constant;
    double rows, events[2]; /* its rows, those with y above 0, and those with y below its maximum */
    bool is_used;           /* by an earlier level's direction */
} dummy;

typedef struct {
    const double *gram;
    size_t dim, sides;
    dummy *dummies;
    size_t count;
    dummy **members; /* of the level being tested, with the parent first */
    bool *left_out;
    gs_no_events *levels;
    const dummy **of_entry; /* for each entry of the directions */
} finder;

static bool can_have_no_events(const gs_glm *model) {
    const gs_family *family = model->design.family;
    return (model->has_terms || model->design.columns >= GS_MIN_ORDER_FOR_BLOCK) &&
           gs_is_unitless_link(family->link) && !gs_has_real_mean(family) &&
           !gs_has_classes(family) && !gs_has_boundary(family);
}

/* It takes a typical row's score to about 1e-20. In single precision, a direction that cancels
 * stops at 1e-9, because it costs the other rows digits. If the variance is mu^p, the score of a
 * zero is mu^(2 - p). */
static double first_depth(const gs_glm_design *design, bool cancels) {
    bool is_single = gs_glm_is_single(design) && cancels;
    if (design->family->link == GS_LINK_PROBIT)
        return is_single ? 8 : 12;
    return (is_single ? 21 : 46) / fmin(1, fmax(2 - design->row_parameter, 0.01));
}

/* From the sums of the constant and of each stored column. */
static double sum_over(const dummy *d, const double *sums) {
    return d->slope * sums[d->stored] + d->constant * sums[0];
}

static double common_rows(const finder *f, const dummy *a, const dummy *b) {
    return a->slope * sum_over(b, f->gram + a->stored * f->dim) + a->constant * b->rows;
}

static void list_dummies(finder *f, const gs_glm *model) {
    size_t intercept = gs_glm_intercept_index(model);
    for (size_t i = 0; i < gs_glm_coef_block_size(model); i++) {
        gs_scaling column = i < model->intercept ? (gs_scaling){.centre = 1, .max = 1}
                                                 : model->scaling[i - model->intercept];
        bool is_dummy = column.min == 0 && gs_has_two_values(&column);
        if (f->left_out[i] || !(i == intercept || is_dummy))
            continue;
        dummy *d = &f->dummies[f->count++];
        *d = (dummy){.parameter = i, .value = column.centre, .constant = 1};
        if (i != intercept)
            *d = (dummy){i, 1 + i - model->intercept, column.max, column.scale / column.max,
                         .constant = column.centre / column.max};
        d->rows = sum_over(d, f->gram);
    }
}

/* Records the level that is the first member minus the others, if it has no finite estimate. The
 * parameter that it leaves out has no part in any earlier direction, which keeps the directions
 * independent. That is the largest such member, which becomes the others' reference. */
static void test_level(finder *f, size_t count) {
    dummy rest = *f->members[0], *pivot = NULL;
    for (size_t i = 0; i < count; i++) {
        dummy *d = f->members[i];
        rest.rows -= i ? d->rows : 0;
        for (size_t side = 0; i && side < f->sides; side++)
            rest.events[side] -= d->events[side];
        if (d->stored && !d->is_used && (!pivot || pivot == f->members[0] || d->rows > pivot->rows))
            pivot = d;
    }
    double sign = fabs(rest.events[0]) < count_noise                   ? -1
                  : f->sides > 1 && fabs(rest.events[1]) < count_noise ? 1
                                                                       : 0;
    gs_sparse *directions = &f->levels->directions;
    if (sign == 0 || rest.rows < 0.5 || !pivot || directions->count + count > f->levels->capacity)
        return;
    for (size_t i = 0; i < count; i++) {
        f->members[i]->is_used = true;
        f->of_entry[directions->count] = f->members[i];
        gs_sparse_add(directions, f->members[i]->parameter, directions->inputs,
                      (i ? -sign : sign) / f->members[i]->value);
    }
    f->left_out[pivot->parameter] = true;
    f->levels->cancels[directions->inputs] = count > 1 || pivot->constant != 0;
    f->levels->rows[directions->inputs++] = rest.rows;
}

static bool is_disjoint(const finder *f, size_t candidate, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        if (fabs(common_rows(f, &f->dummies[candidate], &f->dummies[i])) > count_noise)
            return false;
    return true;
}

/* Tests what the disjoint dummies from `first` to `end` leave of each parent. */
static void test_references(finder *f, size_t first, size_t end) {
    for (size_t at = 0; at < f->count; at++) {
        dummy *parent = f->members[0] = &f->dummies[at];
        if ((at >= first && at < end) || (f->left_out[parent->parameter] && parent->stored))
            continue;
        size_t count = 1;
        for (dummy *d = f->dummies + first; d < f->dummies + end; d++)
            if (d->rows <= parent->rows + count_noise &&
                fabs(common_rows(f, parent, d) - d->rows) < count_noise)
                f->members[count++] = d;
        if (count > 1)
            test_level(f, count);
    }
}

/* A factor's dummies are consecutive. The longest run that ends at `end` may start inside the
 * previous run. */
static gs_status test_levels(finder *f, gs_call *call) {
    for (size_t at = 0; at < f->count; at++) {
        f->members[0] = &f->dummies[at];
        test_level(f, 1);
    }
    for (size_t first = 0, end = 0; end < f->count; first = end) {
        while (end < f->count && is_disjoint(f, end, first, end))
            end++;
        while (first > 0 && is_disjoint(f, first - 1, first, end))
            first--;
        test_references(f, first, end);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

/* The end of the entries of the direction that starts at entry `first`. */
static size_t direction_end(const gs_sparse *directions, size_t first) {
    size_t end = first;
    while (end < directions->count &&
           directions->entries[end].input == directions->entries[first].input)
        end++;
    return end;
}

/* The number of rows that the directions at these two entries both move. */
static double overlap(const finder *f, size_t first, size_t other) {
    const gs_sparse *directions = &f->levels->directions;
    size_t end = direction_end(directions, first), other_end = direction_end(directions, other);
    double rows = 0;
    for (size_t a = first; a < end; a++)
        for (size_t b = other; b < other_end; b++)
            rows += directions->entries[a].factor * f->of_entry[a]->value *
                    directions->entries[b].factor * f->of_entry[b]->value *
                    common_rows(f, f->of_entry[a], f->of_entry[b]);
    return rows;
}

/* A district need not move if its whole region does, and the warning then names just the region. */
static gs_status choose_depths(const finder *f, const gs_glm_design *design, gs_call *call) {
    gs_no_events *levels = f->levels;
    const gs_sparse *directions = &levels->directions;
    for (size_t a = 0, inner = 0; a < directions->count;
         a = direction_end(directions, a), inner++) {
        bool is_nested = false;
        for (size_t b = 0, outer = 0; b < directions->count && !is_nested;
             b = direction_end(directions, b), outer++)
            is_nested = levels->rows[outer] > levels->rows[inner] + 0.5 &&
                        overlap(f, a, b) > levels->rows[inner] - 0.5;
        levels->depths[inner] = is_nested ? 0 : first_depth(design, levels->cancels[inner]);
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static void move(const gs_glm *model, gs_no_events *levels) {
    const gs_sparse *directions = &levels->directions;
    memset(levels->user_shift, 0, directions->outputs * sizeof(double));
    for (size_t i = 0; i < directions->count; i++) {
        gs_sparse_entry e = directions->entries[i];
        levels->user_shift[e.output] += levels->depths[e.input] * e.factor;
    }
    gs_sparse_apply(&model->to_standardized, levels->user_shift, levels->standardized_shift);
}

gs_status gs_find_no_events(const gs_glm *model, const double *gram, bool *left_out,
                            gs_no_events *levels, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t size = gs_glm_size(model), dim = design->columns + 1;
    *levels = (gs_no_events){0};
    if (!can_have_no_events(model))
        return GS_OK;
    finder f = {gram, dim, gs_event_sides(design), .left_out = left_out, .levels = levels};
    levels->capacity = 64 * size;
    levels->cancels = gs_arena_alloc(arena, size, sizeof(bool));
    levels->depths = gs_arena_doubles(arena, size);
    f.of_entry = gs_arena_alloc(arena, levels->capacity, sizeof(dummy *));
    f.dummies = gs_arena_alloc(arena, size, sizeof *f.dummies);
    f.members = gs_arena_alloc(arena, size + 1, sizeof(dummy *));
    double *events = gs_arena_doubles(arena, f.sides * dim);
    levels->directions = gs_sparse_alloc(arena, 0, size, levels->capacity);
    levels->rows = gs_arena_doubles(arena, size);
    levels->user_shift = gs_arena_doubles(arena, size);
    levels->standardized_shift = gs_arena_doubles(arena, gs_glm_standardized_size(design));
    GS_TRY(gs_arena_check(arena, call));
    list_dummies(&f, model);
    if (f.count < 2)
        return GS_OK;
    GS_TRY(gs_glm_ask(model, &(gs_query){.kind = GS_EVENT_COUNTS}, events, call));
    for (size_t side = 0; side < f.sides; side++) {
        if (events[side * dim] == 0) /* then the intercept has no estimate either */
            return GS_OK;
        for (dummy *d = f.dummies; d < f.dummies + f.count; d++)
            d->events[side] = sum_over(d, events + side * dim);
    }
    GS_TRY(test_levels(&f, call));
    GS_TRY(choose_depths(&f, design, call));
    move(model, levels);
    return GS_OK;
}

bool gs_add_flat_direction(gs_no_events *levels, const double *user_vector, double rows) {
    gs_sparse *directions = &levels->directions;
    size_t count = 0;
    for (size_t i = 0; i < directions->outputs; i++)
        count += user_vector[i] != 0;
    if (count == 0 || directions->count + count > levels->capacity)
        return false;
    for (size_t i = 0; i < directions->outputs; i++)
        gs_sparse_add(directions, i, directions->inputs, user_vector[i]);
    levels->rows[directions->inputs++] = rows;
    return true;
}

/* The slope along a level's direction is the sum of its rows' scores. For a reference level it is a
 * difference of sums over many rows, with their rounding error. */
static bool deepen(const gs_glm *model, double value, const double *slopes, gs_no_events *levels) {
    double epsilon = gs_glm_is_single(&model->design) ? FLT_EPSILON : DBL_EPSILON;
    double weight = gs_glm_start_weight(model);
    double squared_scores = weight * (weight * model->summary.rows + fabs(value));
    double noise = 64 * epsilon * sqrt(squared_scores);
    bool has_moved = false;
    for (size_t i = 0; i < gs_no_events_count(levels); i++)
        if (levels->depths[i] > 0 &&
            slopes[i] > 1e-11 * weight + (levels->cancels[i] ? noise : 0)) {
            levels->depths[i] *= 4;
            has_moved = true;
        }
    move(model, levels);
    return has_moved;
}

gs_status gs_deepen_no_events(const gs_glm *model, const double *standardized, gs_no_events *levels,
                              bool *has_moved, gs_call *call) {
    gs_arena arena = {0};
    double *totals = gs_arena_doubles(&arena, gs_glm_total_count(&model->design));
    double *gradient = gs_arena_doubles(&arena, gs_glm_size(model));
    double *slopes = gs_arena_doubles(&arena, gs_no_events_count(levels));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_ask_totals(model, 1, standardized, totals, call);
    if (status == GS_OK) {
        gs_sparse_apply_transposed(&model->to_standardized, totals + GS_CONSTANT_TOTAL, gradient);
        gs_sparse_apply_transposed(&levels->directions, gradient, slopes);
        *has_moved = deepen(model, totals[GS_VALUE_TOTAL], slopes, levels);
    }
    gs_arena_free(&arena);
    return status;
}

void gs_report_no_events(const gs_no_events *levels, double *parameters, gs_coef_status *status) {
    const gs_sparse *directions = &levels->directions;
    for (size_t i = 0; directions->count && i < directions->outputs; i++)
        parameters[i] += levels->user_shift[i];
    for (const gs_sparse_entry *e = directions->entries;
         e < directions->entries + directions->count; e++)
        if (levels->depths[e->input] > 0)
            status[e->output] = GS_COEF_SEPARATED;
}

/* The curvature along a direction is taken as that of a log link at the first depth. */
void gs_add_no_events_errors(const gs_glm *model, const gs_no_events *levels, size_t first,
                             double *root, double *errors) {
    const gs_sparse *directions = &levels->directions;
    const double fraction = 1e-20;
    for (size_t i = 0; i < directions->count; i++) {
        gs_sparse_entry e = directions->entries[i];
        double weight = gs_glm_start_weight(model) * model->row_data.weight_unit;
        double entry = e.factor / sqrt(levels->rows[e.input] * weight * fraction);
        root[e.output * directions->outputs + first + e.input] = entry;
        errors[e.output] = hypot(errors[e.output], entry);
    }
}
