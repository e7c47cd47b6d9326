/* Conjugate gradients in z, with the transport as the preconditioner. */
#include "models/glmm/sample/response.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

enum { MAX_ITERATIONS = 200 };

/* Limits on the residual's square, as shares of what is left of the energy, and of the first
 * residual's. An error makes the sampler slower, and never wrong. */
static const double energy_tolerance = 1e-4, relative_tolerance = 1e-4, min_energy_share = 1e-12;

static const gs_transport_mode from_z = {.is_linear = true},
                               from_zero = {.ignores_z = true, .is_linear = true};

gs_status gs_responder_init(gs_responder *responder, const gs_mixed_density *density,
                            gs_store *store, gs_call *call) {
    gs_responder *r = responder;
    *r = (gs_responder){density, density->effects.count, density->lanes.width,
                        .zeros = gs_arena_doubles(&store->arena, density->size)};
    GS_TRY(gs_arena_check(&store->arena, call));
    size_t block = r->count * r->width;
    GS_TRY(gs_store_doubles(store, 4 * block, &r->forcing, call));
    r->effects = r->forcing + block;
    r->shifts = r->effects + block;
    r->scores = r->shifts + block;
    double **vectors[] = {&r->solution, &r->residual, &r->direction, &r->product};
    for (size_t k = 0; k < GS_COUNT(vectors); k++)
        GS_TRY(gs_store_doubles(store, r->count * GS_LANE_QUAD, vectors[k], call));
    return GS_OK;
}

void gs_linearise_at(const gs_responder *responder, gs_mixed_point point) {
    const gs_mixed_density *d = responder->density;
    gs_use_lanes(d, 0);
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++) {
        gs_set_lane(d, lane, point);
        gs_set_parameters(&d->rows, lane, responder->zeros);
        for (size_t k = 0; k < d->transport.upstream_count; k++)
            *gs_input(&d->lanes, d->transport.upstream_row + k, lane) = 0;
    }
}

gs_status gs_pass_at_effects(const gs_responder *responder, uint32_t kind, const double *effects,
                             gs_call *call) {
    const gs_mixed_density *d = responder->density;
    GS_TRY(gs_send_inputs(&d->lanes, call));
    GS_TRY(gs_write_rows(&d->lanes, d->transport.job.effect_row, responder->count, effects, call));
    GS_TRY(gs_pass_rows(&d->rows, kind, call));
    return gs_receive_results(&d->lanes, call);
}

gs_status gs_read_scores(const gs_responder *responder, double *scores, gs_call *call) {
    const gs_mixed_density *d = responder->density;
    return gs_read_rows(&d->lanes, d->transport.job.score_row, responder->count, scores, call);
}

static size_t vector_bytes(const gs_responder *r) {
    return GS_LANE_QUAD * r->count * sizeof(double);
}

/* Leaves in the table the effects of some vectors in z, with their shifts and scores. */
static gs_status push_forward(const gs_responder *r, const double *vectors, gs_call *call) {
    const gs_mixed_density *d = r->density;
    gs_buffer z = d->transport.z;
    GS_TRY(gs_buffer_upload(&z, vectors, vector_bytes(r), call));
    GS_TRY(gs_transport_forward(&d->transport, from_z, call));
    return gs_pass_rows(&d->rows, GS_CURVATURE_PASS, call);
}

gs_status gs_multiply_curvature(const gs_responder *responder, const double *vectors,
                                double *products, gs_call *call) {
    const gs_transport *t = &responder->density->transport;
    GS_TRY(push_forward(responder, vectors, call));
    GS_TRY(gs_transport_backward(t, from_z, call));
    GS_TRY(gs_buffer_download(&t->gradients, products, vector_bytes(responder), call));
    for (size_t k = 0; k < GS_LANE_QUAD * responder->count; k++)
        products[k] = -products[k];
    return GS_OK;
}

gs_status gs_pull_back_forcing(const gs_responder *responder, gs_call *call) {
    const gs_transport *t = &responder->density->transport;
    GS_TRY(gs_send_inputs(t->lanes, call));
    GS_TRY(gs_transport_forward(t, from_zero, call));
    GS_TRY(gs_write_rows(t->lanes, t->job.score_row, responder->count, responder->forcing, call));
    GS_TRY(gs_transport_backward(t, from_zero, call));
    return gs_buffer_download(&t->gradients, responder->residual, vector_bytes(responder), call);
}

/* One step in one lane. It updates the residual's square, and the gain. */
static void step_lane(const gs_responder *r, size_t lane, double *square, double *gain) {
    size_t n = r->count;
    double *residual = r->residual + lane * n, *direction = r->direction + lane * n;
    double length = *square / gs_fast_dot(direction, r->product + lane * n, n), previous = *square;
    *square = 0;
    if (!(length > 0 && isfinite(length)))
        return;
    *gain += length * previous;
    gs_add_multiple(r->solution + lane * n, length, direction, n);
    gs_add_multiple(residual, -length, r->product + lane * n, n);
    *square = gs_fast_dot(residual, residual, n);
    double share = *square / previous;
    for (size_t e = 0; e < n; e++)
        direction[e] = residual[e] + share * direction[e];
}

static gs_status solve(const gs_responder *r, const double *energies, double *gains,
                       gs_call *call) {
    size_t n = r->count;
    double squares[GS_LANE_QUAD], firsts[GS_LANE_QUAD];
    bool is_identity = !r->density->effects.is_crossed;
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++) {
        const double *residual = r->residual + lane * n;
        firsts[lane] = squares[lane] = gs_fast_dot(residual, residual, n);
        gains[lane] = is_identity ? firsts[lane] : 0;
    }
    memcpy(is_identity ? r->solution : r->direction, r->residual, vector_bytes(r));
    if (is_identity)
        return GS_OK;
    memset(r->solution, 0, vector_bytes(r));
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        bool is_open[GS_LANE_QUAD], is_any_open = false;
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++) {
            double limit = energies ? energy_tolerance * fmax(energies[lane] - gains[lane],
                                                              min_energy_share * energies[lane])
                                    : relative_tolerance * firsts[lane];
            is_any_open |= is_open[lane] = squares[lane] > limit;
        }
        if (!is_any_open)
            break;
        GS_TRY(gs_multiply_curvature(r, r->direction, r->product, call));
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
            if (is_open[lane])
                step_lane(r, lane, &squares[lane], &gains[lane]);
    }
    return GS_OK;
}

gs_status gs_respond(const gs_responder *responder, const double *energies, double *gains,
                     gs_call *call) {
    const gs_responder *r = responder;
    const gs_transport *t = &r->density->transport;
    GS_TRY(gs_pull_back_forcing(r, call));
    GS_TRY(solve(r, energies, gains, call));
    GS_TRY(push_forward(r, r->solution, call));
    GS_TRY(gs_read_rows(t->lanes, t->job.effect_row, 3 * r->count, r->effects, call));
    gs_add_multiple(r->scores, 1, r->forcing, r->count * r->width);
    return GS_OK;
}

void gs_find_linear_terms(const gs_responder *responder) {
    const gs_responder *r = responder;
    const gs_effects *effects = &r->density->effects;
    gs_add_multiple(r->scores, 1, r->shifts, r->count * r->width);
    for (size_t g = 0; g < effects->group_count; g++) {
        const gs_effect_group *group = &effects->groups[g];
        for (size_t at = 0; at < group->size * group->size; at++) {
            size_t a = at / group->size, b = at % group->size;
            const double *h = gs_curvatures(&r->density->transport, g, a, b),
                         *u = r->effects + gs_effect_at(group, 0, b) * r->width;
            double *terms = r->scores + gs_effect_at(group, 0, a) * r->width;
            for (size_t level = 0; level < group->levels; level++)
                for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
                    terms[level * r->width + lane] += h[level] * u[level * r->width + lane];
        }
    }
}
