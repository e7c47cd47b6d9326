/* Kernel quadrature: the nodes are chosen one by one, so that their weighted Gaussian kernels match
 * the mean of the kernels at all the draws. */
#include "models/car/sparse/quadrature.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "models/car/sparse/greedy.h"
#include "models/car/sparse/ratios.h"

/* The length scale is shorter for a narrow posterior, so that the nodes still match its spread. */
#define LENGTH_SCALE 1.2
#define MAX_SDS 6
#define JITTER 1e-8
#define MIN_GAIN 1e-8

enum { CANDIDATES = 512, MAX_NODES = 256, TASK_CANDIDATES = 4 };

typedef struct {
    size_t field_taus, count;
    gs_car_point *points; /* with the candidates for nodes first */
    double decay;         /* 1 / (2 length scale^2) */
    double *means;
} sample;

static double kernel(const void *context, size_t i, size_t j) {
    const sample *s = context;
    return exp(-s->decay * gs_car_squared_distance(s->field_taus, &s->points[i], &s->points[j]));
}

static void average_kernel(void *context, size_t i, size_t worker) {
    (void)worker;
    const sample *s = context;
    double sum = 0;
    for (size_t j = 0; j < s->count; j++)
        sum += kernel(s, i, j);
    s->means[i] = sum / (double)s->count;
}

/* Moves to the front, one by one, the point that is farthest from those before it. The candidates
 * then include every outlier, which the weights could not otherwise match. */
static void spread_candidates(gs_workspace *w, const sample *s, size_t candidates) {
    double *distances = gs_new_doubles(w, s->count, 1);
    for (size_t k = 1; gs_workspace_ok(w) && k < candidates; k++) {
        size_t farthest = k;
        for (size_t i = k; i < s->count; i++) {
            double distance =
                gs_car_squared_distance(s->field_taus, &s->points[i], &s->points[k - 1]);
            distances[i] = k == 1 || distance < distances[i] ? distance : distances[i];
            farthest = distances[i] > distances[farthest] ? i : farthest;
        }
        const gs_car_point point = s->points[farthest];
        s->points[farthest] = s->points[k], distances[farthest] = distances[k];
        s->points[k] = point;
        GS_DO(w, gs_poll(w->call));
    }
}

static double decay_of(const sample *s) {
    gs_car_point mean = {{0}};
    for (size_t k = 0; k < s->count; k++)
        for (size_t i = 0; i <= s->field_taus; i++)
            mean.log_tau[i] += s->points[k].log_tau[i] / (double)s->count;
    double variance = 0;
    for (size_t k = 0; k < s->count; k++)
        variance += gs_car_squared_distance(s->field_taus, &s->points[k], &mean) / (double)s->count;
    return 0.5 / fmax(fmin(LENGTH_SCALE * LENGTH_SCALE, MAX_SDS * MAX_SDS * variance), 1e-20);
}

gs_car_quadrature gs_car_compress(gs_workspace *w, const gs_car *model, const gs_car_draws *draws) {
    size_t candidates = gs_min(draws->count, CANDIDATES), room = gs_min(candidates, MAX_NODES);
    gs_car_point *points = gs_new_host(w, draws->count, sizeof *points);
    sample s = {model->field_taus, draws->count, points, 0, gs_new_doubles(w, candidates, 1)};
    gs_car_quadrature rule = {0, gs_new_host(w, room, sizeof *points), gs_new_doubles(w, room, 1)};
    const gs_car_greedy problem = {candidates,
                                   room,
                                   kernel,
                                   &s,
                                   JITTER,
                                   MIN_GAIN,
                                   s.means,
                                   gs_new_doubles(w, room + 2, candidates),
                                   gs_new_sizes(w, room),
                                   rule.weights};
    for (size_t k = 0; gs_workspace_ok(w) && k < draws->count; k++) {
        const gs_car_point point = gs_car_point_of_draw(model, draws->log_tau, k);
        points[k] = gs_car_clamp(model, &point).point;
    }
    if (gs_workspace_ok(w))
        s.decay = decay_of(&s);
    spread_candidates(w, &s, candidates);
    GS_DO(w, gs_parallel_steps(candidates, TASK_CANDIDATES, average_kernel, &s, w->call));
    double maximum, total = 0;
    rule.count = gs_workspace_ok(w) ? gs_car_maximise(&problem, &maximum) : 0;
    for (size_t k = 0; k < rule.count; k++)
        total += rule.weights[k];
    for (size_t k = 0; k < rule.count; k++)
        rule.nodes[k] = points[problem.chosen[k]], rule.weights[k] /= total;
    return rule;
}
