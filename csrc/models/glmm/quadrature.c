/* Each node takes a pass over the rows, for all the levels at once. */
#include "models/glmm/quadrature.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "linalg/host/eigen.h"

/* The nodes are the eigenvalues of the Hermite polynomials' recurrence. A weight is the reciprocal
 * of the sum of the orthonormal polynomials' squares, which stays accurate in the tails. */
static gs_status find_rule(gs_quadrature *q, gs_arena *arena, gs_call *call) {
    size_t n = q->count;
    double *recurrence = gs_arena_doubles(arena, n * n), *vectors = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t k = 1; k < n; k++)
        recurrence[k * n + k - 1] = recurrence[(k - 1) * n + k] = sqrt((double)k);
    gs_small_eigen(recurrence, n, q->nodes, vectors);
    for (size_t i = 0; i < n; i++) {
        double x = q->nodes[i], before = 0, polynomial = 1, sum = 0;
        for (size_t k = 0; k < n; k++) {
            double next = (x * polynomial - sqrt((double)k) * before) / sqrt((double)k + 1);
            sum += polynomial * polynomial;
            before = polynomial;
            polynomial = next;
        }
        q->log_weights[i] = x * x / 2 - log(sum);
    }
    return GS_OK;
}

gs_status gs_quadrature_init(gs_quadrature *quadrature, const gs_mode_search *search,
                             gs_call *call) {
    gs_quadrature *q = quadrature;
    gs_mixed_problem *p = search->problem;
    *q = (gs_quadrature){search, .count = p->input->quadrature_points};
    double **vectors[] = {&q->log_integrals, &q->by_centre, &q->by_scale,
                          &q->effects,       &q->values,    &q->scores};
    for (size_t k = 0; k < GS_COUNT(vectors); k++)
        GS_TRY(gs_store_doubles(&p->store, p->z.effects, vectors[k], call));
    return find_rule(q, &p->store.arena, call);
}

typedef struct {
    const gs_quadrature *q;
    const double *mode, *cross;
    double lambda;
    size_t node;
} node_task;

static double scale_of(const node_task *t, size_t level) {
    return 1 / sqrt(1 + t->lambda * t->lambda * t->cross[level]);
}

static double position_of(const node_task *t, size_t level) {
    return t->mode[level] + scale_of(t, level) * t->q->nodes[t->node];
}

static void place_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const node_task *t = context;
    for (size_t j = first; j < end; j++)
        t->q->effects[j] = t->lambda * position_of(t, j);
}

static gs_status evaluate_node(const gs_quadrature *q, size_t node, node_task *t, gs_call *call) {
    const gs_mixed_problem *p = q->search->problem;
    *t = (node_task){q, p->mode, p->system.cross, p->covariance.lambda[0], node};
    GS_TRY(gs_for_ranges(p->z.effects, 4, place_range, t, call));
    GS_TRY(
        gs_run_mixed_pass(&p->rows, &(gs_mixed_pass){GS_VALUE_PASS, .vector = q->effects}, call));
    return gs_sum_cells(p->z.cells, &(gs_cell_job){p->rows.values, gs_ones, gs_ones}, q->values,
                        call);
}

/* A node at which a mean is not possible adds nothing. */
static double log_term(const node_task *t, size_t level) {
    double z = position_of(t, level),
           term = t->q->values[level] - z * z / 2 + t->q->log_weights[t->node];
    return isnan(term) ? -INFINITY : term;
}

static void integrate_range(const void *context, size_t first, size_t end, double *sums) {
    const node_task *t = context;
    for (size_t j = first; j < end; j++) {
        double term = log_term(t, j), before = t->node ? t->q->log_integrals[j] : -INFINITY;
        double high = fmax(term, before);
        t->q->log_integrals[j] = isfinite(high) ? high + log1p(exp(-fabs(term - before))) : high;
        *sums += t->q->log_integrals[j];
    }
}

gs_status gs_integrate_levels(const gs_quadrature *quadrature, double *value, gs_call *call) {
    for (size_t node = 0; node < quadrature->count; node++) {
        node_task t;
        GS_TRY(evaluate_node(quadrature, node, &t, call));
        GS_TRY(gs_sum_ranges(quadrature->search->problem->z.effects, 16, integrate_range, &t, 1,
                             value, call));
    }
    return GS_OK;
}

/* Replaces each value by the node's posterior probability. */
static void average_range(const void *context, size_t first, size_t end, double *sums) {
    const node_task *t = context;
    const gs_quadrature *q = t->q;
    for (size_t j = first; j < end; j++) {
        double probability = q->values[j] = exp(log_term(t, j) - q->log_integrals[j]);
        double z = position_of(t, j), score = gs_times(probability, q->scores[j]);
        double slope = t->lambda * score - probability * z;
        q->by_centre[j] = (t->node ? q->by_centre[j] : 0) + slope;
        q->by_scale[j] =
            (t->node ? q->by_scale[j] : 1) + slope * scale_of(t, j) * q->nodes[t->node];
        *sums += (score * z - slope * t->mode[j] / t->lambda) / t->lambda;
    }
}

gs_status gs_average_levels(const gs_quadrature *quadrature, double *square, gs_call *call) {
    const gs_mixed_problem *p = quadrature->search->problem;
    *square = 0;
    for (size_t node = 0; node < quadrature->count; node++) {
        node_task t;
        double share;
        GS_TRY(evaluate_node(quadrature, node, &t, call));
        GS_TRY(gs_sum_by_effect(&p->z, p->rows.scores, gs_ones, quadrature->scores, call));
        GS_TRY(gs_sum_ranges(p->z.effects, 16, average_range, &t, 1, &share, call));
        GS_TRY(gs_run_mixed_pass(
            &p->rows,
            &(gs_mixed_pass){GS_AVERAGE_PASS, quadrature->values, .has_averages = node > 0}, call));
        *square += share;
    }
    return GS_OK;
}
