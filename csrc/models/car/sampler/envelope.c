/* Starting from one box for each chamber, each round cuts the tenth that waste most. */
#include "models/car/sampler/envelope.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/threads.h"
#include "models/car/sampler/bound.h"
#include "models/car/sampler/corners.h"

enum { MAX_BOXES = 1 << 21, CUT_ONE_IN = 10, FEWEST_CUTS = 8, SAMPLE = 512, TASK_BOXES = 64 };

typedef struct {
    const gs_car *model;
    gs_car_box *boxes;
    double *log_waste;
    size_t *fresh; /* the boxes that this round has made */
    size_t count, capacity, fresh_count;
    gs_car_corners corners;
    const gs_car_value *centres; /* of the fresh boxes */
} building;

static void make_room(gs_workspace *w, building *b, size_t count) {
    if (count <= b->capacity)
        return;
    b->capacity = 2 * count;
    b->boxes = gs_new_longer(w, b->boxes, b->count, b->capacity, sizeof *b->boxes);
    b->log_waste = gs_new_longer(w, b->log_waste, b->count, b->capacity, sizeof *b->log_waste);
    b->fresh = gs_new_sizes(w, b->capacity);
}

static void bound_box(void *context, size_t i, size_t worker) {
    (void)worker;
    const building *b = context;
    gs_car_box *box = &b->boxes[b->fresh[i]];
    gs_car_bound_box(b->model, box, b->corners.values, &b->centres[i]);
    b->log_waste[b->fresh[i]] =
        box->piece.log_mass + log(-expm1(box->log_true_mass - box->piece.log_mass));
}

static void bound_fresh(gs_workspace *w, building *b) {
    size_t ratios = b->model->ratios;
    gs_workspace inner = gs_begin_inner(w);
    gs_car_point *points = gs_new_host(&inner, b->fresh_count, sizeof *points);
    gs_car_value *centres = gs_new_host(&inner, b->fresh_count, sizeof *centres);
    for (size_t i = 0; gs_workspace_ok(&inner) && i < b->fresh_count; i++) {
        gs_car_box *box = &b->boxes[b->fresh[i]];
        gs_car_order order = gs_car_order_of(ratios, &box->piece);
        double drops[GS_CAR_MAX_RATIOS];
        for (size_t c = 0; c < (size_t)1 << ratios; c++) {
            gs_car_corner_drops(ratios, &box->piece, c, drops);
            const gs_car_point corner = gs_car_point_at(ratios, &order, drops);
            box->corner[c] = gs_car_find_corner(w, &b->corners, &corner);
        }
        gs_car_centre_drops(ratios, &box->piece, drops);
        points[i] = gs_car_point_at(ratios, &order, drops);
    }
    GS_DO(&inner, w->status);
    gs_car_evaluate_corners(&inner, b->model, &b->corners);
    gs_car_evaluate(
        &inner, b->model,
        &(gs_car_evaluation){b->fresh_count, points, GS_CAR_TRUE_SLOPES, .values = centres});
    b->centres = centres;
    GS_DO(&inner, gs_parallel_steps(b->fresh_count, TASK_BOXES, bound_box, b, w->call));
    gs_end_inner(w, &inner);
}

typedef struct {
    double log_mass, acceptance;
} standing;

static standing take_stock(const building *b) {
    double top = -INFINITY, mass = 0, true_mass = 0;
    for (size_t i = 0; i < b->count; i++)
        top = b->boxes[i].piece.log_mass > top ? b->boxes[i].piece.log_mass : top;
    if (!isfinite(top))
        return (standing){top, 0};
    for (size_t i = 0; i < b->count; i++)
        if (b->boxes[i].piece.log_mass > top - 40) {
            mass += exp(b->boxes[i].piece.log_mass - top);
            true_mass += exp(b->boxes[i].log_true_mass - top);
        }
    return (standing){top + log(mass), true_mass / mass};
}

static int compare_falling(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

/* The waste that puts a box among the worst, judged from a sample. A box that is next to nothing
 * beside the true mass is never worth a cut. */
static double find_threshold(const building *b, standing now) {
    double sample[SAMPLE];
    size_t size = gs_min(b->count, SAMPLE);
    for (size_t i = 0; i < size; i++)
        sample[i] = b->log_waste[i * b->count / size];
    qsort(sample, size, sizeof *sample, compare_falling);
    double worst = sample[gs_min(gs_max(size / CUT_ONE_IN, FEWEST_CUTS), size) - 1];
    return fmax(worst, now.log_mass + log(now.acceptance * 0.1 / (double)b->count));
}

static void cut_worst(gs_workspace *w, building *b, double threshold) {
    size_t count = b->count, cuts = 0;
    for (size_t i = 0; i < count; i++)
        cuts += b->log_waste[i] >= threshold;
    if (cuts == 0 || count + cuts > MAX_BOXES)
        GS_STOP(w, GS_ERROR_LINALG,
                "the posterior of the precisions could not be bounded with %zu boxes; a prior that "
                "is less vague, or fewer structures, may help",
                count);
    make_room(w, b, count + cuts);
    b->fresh_count = 0;
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        if (b->log_waste[i] >= threshold) {
            gs_car_box *box = &b->boxes[i];
            b->boxes[b->count].piece = gs_car_cut_piece(b->model->ratios, &box->piece, box->axis);
            b->fresh[b->fresh_count++] = i;
            b->fresh[b->fresh_count++] = b->count++;
        }
}

/* A candidate costs less than a box, and boxes multiply with the dimension. */
static double wanted_acceptance(size_t ratios) {
    return ratios == 1 ? 0.9 : ratios == 2 ? 0.75 : 0.55;
}

gs_car_envelope gs_car_build_envelope(gs_workspace *w, const gs_car *model) {
    building b = {.model = model, .fresh_count = gs_car_chamber_count(model->ratios)};
    make_room(w, &b, b.fresh_count);
    for (; gs_workspace_ok(w) && b.count < b.fresh_count; b.count++) {
        b.boxes[b.count].piece =
            (gs_car_piece){(double)b.count, .high = {INFINITY, INFINITY, INFINITY},
                           .level = INFINITY, .decay = {1, 1, 1}, .log_mass = INFINITY};
        b.fresh[b.count] = b.count;
    }
    for (bound_fresh(w, &b); gs_workspace_ok(w); bound_fresh(w, &b)) {
        standing now = take_stock(&b);
        if (now.acceptance >= wanted_acceptance(model->ratios))
            break;
        cut_worst(w, &b, find_threshold(&b, now));
    }
    gs_car_piece *pieces = gs_new_host(w, b.count, sizeof *pieces);
    for (size_t i = 0; gs_workspace_ok(w) && i < b.count; i++)
        pieces[i] = b.boxes[i].piece;
    return (gs_car_envelope){b.count, pieces};
}
