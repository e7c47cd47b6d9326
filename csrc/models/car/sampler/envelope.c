/* Building the envelope by refinement. It starts with one box for each ordering of the precisions.
 * A box's waste is the mass of its bound minus that of the posterior. Each round splits the tenth
 * of the boxes that have the most waste. */
#include "models/car/sampler/envelope.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/threads.h"
#include "models/car/sampler/bound.h"
#include "models/car/sampler/corners.h"

enum {
    MAX_BOXES = 1 << 21,
    SPLIT_ONE_IN = 10,
    MIN_SPLITS = 8,
    SUBSAMPLE_SIZE = 512,
    TASK_BOXES = 64
};

typedef struct {
    const gs_car *model;
    gs_car_scored_box *scored_boxes;
    double *log_waste;
    size_t *pending; /* the indices of the boxes that need a new bound */
    size_t count, capacity, pending_count;
    gs_car_corners corners;
    const gs_car_terms *centres; /* the terms of f at the pending boxes' centres */
} builder;

static void reserve(gs_workspace *w, builder *b, size_t count) {
    if (count <= b->capacity)
        return;
    b->capacity = 2 * count;
    b->scored_boxes =
        gs_new_grown(w, b->scored_boxes, b->count, b->capacity, sizeof *b->scored_boxes);
    b->log_waste = gs_new_grown(w, b->log_waste, b->count, b->capacity, sizeof *b->log_waste);
    b->pending = gs_new_sizes(w, b->capacity);
}

static void bound_box(void *context, size_t i, size_t worker) {
    (void)worker;
    const builder *b = context;
    gs_car_scored_box *scored = &b->scored_boxes[b->pending[i]];
    gs_car_bound_box(b->model, scored, b->corners.values, &b->centres[i]);
    b->log_waste[b->pending[i]] =
        scored->box.log_mass + log(-expm1(scored->log_posterior_mass - scored->box.log_mass));
}

static void bound_pending(gs_workspace *w, builder *b) {
    size_t field_taus = b->model->field_taus;
    gs_workspace inner = gs_begin_inner(w);
    gs_car_point *points = gs_new_host(&inner, b->pending_count, sizeof *points);
    gs_car_terms *centres = gs_new_host(&inner, b->pending_count, sizeof *centres);
    for (size_t i = 0; gs_workspace_ok(&inner) && i < b->pending_count; i++) {
        gs_car_scored_box *scored = &b->scored_boxes[b->pending[i]];
        gs_car_order order = gs_car_order_of(field_taus, &scored->box);
        double log_ratios[GS_CAR_MAX_FIELD_TAUS];
        for (size_t c = 0; c < (size_t)1 << field_taus; c++) {
            gs_car_box_corner(field_taus, &scored->box, c, log_ratios);
            const gs_car_point corner = gs_car_point_at(field_taus, &order, log_ratios);
            scored->corner[c] = gs_car_find_corner(w, &b->corners, &corner);
        }
        gs_car_box_centre(field_taus, &scored->box, log_ratios);
        points[i] = gs_car_point_at(field_taus, &order, log_ratios);
    }
    GS_DO(&inner, w->status);
    gs_car_evaluate_corners(&inner, b->model, &b->corners);
    gs_car_evaluate(
        &inner, b->model,
        &(gs_car_evaluation){b->pending_count, points, GS_CAR_FULL_GRADIENT, .values = centres});
    b->centres = centres;
    GS_DO(&inner, gs_parallel_steps(b->pending_count, TASK_BOXES, bound_box, b, w->call));
    gs_end_inner(w, &inner);
}

typedef struct {
    double log_mass, acceptance;
} envelope_totals;

static envelope_totals add_up_boxes(const builder *b) {
    double max_log_mass = -INFINITY, mass = 0, posterior_mass = 0;
    for (size_t i = 0; i < b->count; i++)
        max_log_mass = b->scored_boxes[i].box.log_mass > max_log_mass
                           ? b->scored_boxes[i].box.log_mass
                           : max_log_mass;
    if (!isfinite(max_log_mass))
        return (envelope_totals){max_log_mass, 0};
    for (size_t i = 0; i < b->count; i++)
        if (b->scored_boxes[i].box.log_mass > max_log_mass - 40) {
            mass += exp(b->scored_boxes[i].box.log_mass - max_log_mass);
            posterior_mass += exp(b->scored_boxes[i].log_posterior_mass - max_log_mass);
        }
    return (envelope_totals){max_log_mass + log(mass), posterior_mass / mass};
}

static int compare_descending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

/* Returns the log waste at or above which a box is split, estimated from a subsample. A box whose
 * waste is negligible beside the posterior's mass is never split. */
static double find_threshold(const builder *b, envelope_totals totals) {
    double subsample[SUBSAMPLE_SIZE];
    size_t size = gs_min(b->count, SUBSAMPLE_SIZE);
    for (size_t i = 0; i < size; i++)
        subsample[i] = b->log_waste[i * b->count / size];
    qsort(subsample, size, sizeof *subsample, compare_descending);
    double worst = subsample[gs_min(gs_max(size / SPLIT_ONE_IN, MIN_SPLITS), size) - 1];
    return fmax(worst, totals.log_mass + log(totals.acceptance * 0.1 / (double)b->count));
}

static void split_worst(gs_workspace *w, builder *b, double threshold) {
    size_t count = b->count, splits = 0;
    for (size_t i = 0; i < count; i++)
        splits += b->log_waste[i] >= threshold;
    if (splits == 0 || count + splits > MAX_BOXES)
        GS_STOP(w, GS_ERROR_LINALG,
                "the posterior of the precisions could not be bounded with %zu boxes; a prior that "
                "is less vague, or fewer structures, may help",
                count);
    reserve(w, b, count + splits);
    b->pending_count = 0;
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        if (b->log_waste[i] >= threshold) {
            gs_car_scored_box *scored = &b->scored_boxes[i];
            b->scored_boxes[b->count].box =
                gs_car_split_box(b->model->field_taus, &scored->box, scored->axis);
            b->pending[b->pending_count++] = i;
            b->pending[b->pending_count++] = b->count++;
        }
}

/* The target is lower with more precisions, because the number of boxes grows fast with their
 * number, and a rejected candidate costs less than a box. */
static double target_acceptance(size_t field_taus) {
    return field_taus == 1 ? 0.9 : field_taus == 2 ? 0.75 : 0.55;
}

gs_car_envelope gs_car_build_envelope(gs_workspace *w, const gs_car *model) {
    builder b = {.model = model, .pending_count = gs_car_ordering_count(model->field_taus)};
    reserve(w, &b, b.pending_count);
    for (; gs_workspace_ok(w) && b.count < b.pending_count; b.count++) {
        b.scored_boxes[b.count].box =
            (gs_car_box){(double)b.count, .high = {INFINITY, INFINITY, INFINITY},
                         .log_bound = INFINITY, .decay = {1, 1, 1}, .log_mass = INFINITY};
        b.pending[b.count] = b.count;
    }
    for (bound_pending(w, &b); gs_workspace_ok(w); bound_pending(w, &b)) {
        envelope_totals totals = add_up_boxes(&b);
        if (totals.acceptance >= target_acceptance(model->field_taus))
            break;
        split_worst(w, &b, find_threshold(&b, totals));
    }
    gs_car_box *boxes = gs_new_host(w, b.count, sizeof *boxes);
    for (size_t i = 0; gs_workspace_ok(w) && i < b.count; i++)
        boxes[i] = b.scored_boxes[i].box;
    return (gs_car_envelope){b.count, boxes};
}
