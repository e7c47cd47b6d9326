/* Finds the couplings as freezing.c does those to ancestors, and keeps them sparse. */
#include "models/glmm/sample/couplings.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

enum {
    SPARE_COUPLINGS = 64,
    MIN_PRUNED_COUPLINGS = 4096, /* fewer cost too little to matter */
    MAX_PRUNED_SIZE = 256, /* of a parameter vector; with more, the test would cost too much */
};

/* A coefficient is uncoupled if its share is below the first, as long as no direction's curvature
 * then rises by more than the second. */
static const double weak_share = 0.05, max_rise = 0.1;

/* The couplings that a parameter loses may together add this share to its curvature. */
static const double negligible_share = 1e-4;

static const double relative_difference = 1e-5;

static size_t coefficient_count(const gs_freezer *f) {
    return f->density->size - f->density->rows.model->design.aux_count;
}

/* Sets a linearised lane to one unit of a coefficient. */
static void set_unit(const gs_freezer *f, size_t lane, size_t coefficient) {
    const gs_mixed_density *d = f->density;
    f->responder.zeros[coefficient] = 1;
    gs_set_parameters(&d->rows, lane, f->responder.zeros);
    f->responder.zeros[coefficient] = 0;
    *gs_input(&d->lanes, d->transport.upstream_row + coefficient, lane) = 1;
}

/* Sets a lane to the point with one auxiliary parameter a little larger, and returns by how much.
 */
static double set_nudged(const gs_freezer *f, size_t lane, gs_mixed_point point, size_t k) {
    size_t size = f->density->size;
    const double *x = point.parameters;
    double room = k + 1 < size ? fmin(x[k + 1] - x[k], 1) : 1;
    if (k > coefficient_count(f))
        room = fmin(room, x[k] - x[k - 1]);
    memcpy(f->parameters, x, size * sizeof *x);
    f->parameters[k] +=
        relative_difference * (k < f->density->transport.upstream_count ? room : x[k]);
    gs_set_lane(f->density, lane, (gs_mixed_point){f->parameters, point.roots});
    return f->parameters[k] - x[k];
}

/* The next two write the derivatives of the scores' sums by some parameters, as the forcing, and
 * the parameters' own curvatures at a precision of 1. */
static gs_status force_by_coefficients(gs_freezer *f, gs_mixed_point point, size_t first,
                                       size_t lanes, double *energies, gs_call *call) {
    const gs_responder *r = &f->responder;
    gs_linearise_at(r, point);
    for (size_t lane = 0; lane < lanes; lane++)
        set_unit(f, lane, first + lane);
    gs_clear_block(r, r->effects);
    GS_TRY(gs_pass_at_effects(r, GS_CURVATURE_PASS, r->effects, call));
    for (size_t lane = 0; lane < lanes; lane++) {
        gs_read_totals(&f->density->rows, lane, f->gradient);
        energies[lane] = -f->gradient[first + lane];
    }
    return gs_read_scores(r, r->forcing, call);
}

static gs_status force_by_cutpoints(gs_freezer *f, gs_mixed_point point, size_t first, size_t lanes,
                                    double *energies, gs_call *call) {
    const gs_responder *r = &f->responder;
    double steps[GS_LANE_QUAD];
    gs_place_at_mode(f, point);
    for (size_t lane = 0; lane < lanes; lane++)
        steps[lane] = set_nudged(f, lane, point, first + lane);
    GS_TRY(gs_pass_at_effects(r, GS_SCORE_PASS, r->effects, call));
    GS_TRY(gs_read_scores(r, r->scores, call));
    gs_clear_block(r, r->forcing);
    for (size_t lane = 0; lane < lanes; lane++) {
        gs_read_totals(&f->density->rows, lane, f->gradient);
        energies[lane] = (f->mode_totals[first + lane] - f->gradient[first + lane]) / steps[lane];
        for (size_t e = 0; e < r->count; e++)
            r->forcing[e * r->width + lane] =
                (r->scores[e * r->width + lane] - f->mode_scores[e]) / steps[lane];
    }
    return GS_OK;
}

/* A level's couplings act together, so each of its effects is given the largest response among
 * them. */
static void share_by_level(const gs_effects *effects, double *z) {
    for (const gs_effect_group *g = effects->groups; g < effects->groups + effects->group_count;
         g++)
        for (size_t level = 0; level < g->levels; level++) {
            double largest = 0;
            for (size_t a = 0; a < g->size; a++)
                largest = fmax(largest, fabs(z[gs_effect_at(g, level, a)]));
            for (size_t a = 0; a < g->size; a++)
                z[gs_effect_at(g, level, a)] = largest;
        }
}

/* Keeps a parameter's couplings to the effects that respond most in z. Their number is bounded by
 * that of the effects that share a row with it, so a large factor's couplings stay sparse. */
static gs_status keep_couplings(gs_freezer *f, size_t lane, size_t parameter, double curvature,
                                gs_call *call) {
    const gs_responder *r = &f->responder;
    gs_transport *t = &f->density->transport;
    double *z = r->solution + lane * r->count;
    share_by_level(t->effects, z);
    size_t budget = SPARE_COUPLINGS, kept = SIZE_MAX;
    for (size_t e = 0; e < r->count; e++)
        budget += r->forcing[e * r->width + lane] != 0 ? 4 : 0;
    double threshold = sqrt(fmax(negligible_share * curvature / (double)r->count, DBL_MIN)) / 2;
    while (kept > budget) {
        threshold *= 2;
        kept = 0;
        for (size_t e = 0; e < r->count; e++)
            kept += z[e] > threshold;
    }
    GS_TRY(gs_grow_couplings(t, kept, call));
    for (size_t e = 0; e < r->count; e++)
        if (z[e] > threshold)
            t->couplings[t->coupling_count++] =
                (gs_coupling){(uint32_t)e, (uint32_t)(t->upstream_row + parameter),
                              -r->scores[e * r->width + lane]};
    return GS_OK;
}

gs_status gs_couple_parameters(gs_freezer *freezer, gs_mixed_point point, gs_call *call) {
    gs_freezer *f = freezer;
    gs_transport *t = &f->density->transport;
    double precision = gs_precision_at(f->density, point.parameters).value;
    t->coupling_count = t->nested_count;
    GS_TRY(gs_send_couplings(t, call));
    for (size_t first = 0, lanes; first < t->upstream_count; first += lanes) {
        bool is_coefficient = first < coefficient_count(f);
        double energies[GS_LANE_QUAD] = {0}, gains[GS_LANE_QUAD];
        lanes = gs_min(GS_LANE_QUAD,
                       (is_coefficient ? coefficient_count(f) : t->upstream_count) - first);
        GS_TRY((is_coefficient ? force_by_coefficients : force_by_cutpoints)(f, point, first, lanes,
                                                                             energies, call));
        for (size_t lane = 0; lane < lanes; lane++)
            energies[lane] *= precision;
        gs_linearise_at(&f->responder, point);
        GS_TRY(gs_respond(&f->responder, energies, gains, call));
        gs_find_linear_terms(&f->responder);
        for (size_t lane = 0; lane < lanes; lane++) {
            f->shares[first + lane] = gains[lane] / energies[lane];
            GS_TRY(keep_couplings(f, lane, first + lane, energies[lane] - gains[lane], call));
        }
    }
    return gs_send_couplings(t, call);
}

static gs_status add_coefficient_rows(gs_freezer *f, gs_mixed_point point, double *matrix,
                                      gs_call *call) {
    const gs_mixed_density *d = f->density;
    const gs_transport_mode mode = {.ignores_z = true, .is_linear = true};
    for (size_t first = 0, count = coefficient_count(f); first < count; first += GS_LANE_QUAD) {
        size_t lanes = gs_min(GS_LANE_QUAD, count - first);
        gs_linearise_at(&f->responder, point);
        for (size_t lane = 0; lane < lanes; lane++)
            set_unit(f, lane, first + lane);
        GS_TRY(gs_send_inputs(&d->lanes, call));
        GS_TRY(gs_transport_forward(&d->transport, mode, call));
        GS_TRY(gs_pass_rows(&d->rows, GS_CURVATURE_PASS, call));
        GS_TRY(gs_transport_backward(&d->transport, mode, call));
        GS_TRY(gs_receive_results(&d->lanes, call));
        for (size_t lane = 0; lane < lanes; lane++) {
            gs_read_gradient(d, lane, f->gradient);
            for (size_t j = 0; j <= first + lane; j++)
                matrix[(first + lane) * d->size + j] = -f->gradient[j];
        }
    }
    return GS_OK;
}

/* By differences. A sigma or a shape is taken as independent of the coefficients, with enough
 * curvature that a Newton step cannot change it by more than its own size. */
static gs_status add_aux_rows(gs_freezer *f, gs_mixed_point point, double *matrix, gs_call *call) {
    const gs_mixed_density *d = f->density;
    for (size_t k = coefficient_count(f); k < d->size; k++) {
        double *row = matrix + k * d->size;
        gs_use_lanes(d, 0);
        gs_set_lane(d, 0, point);
        double step = set_nudged(f, 1, point, k);
        GS_TRY(gs_run_density(d, call));
        gs_read_lane(d, 0, point.parameters, f->gradient, f->roots);
        gs_read_lane(d, 1, f->parameters, row, f->roots);
        bool is_cutpoint = k < d->transport.upstream_count;
        for (size_t j = 0; j <= k; j++)
            row[j] = is_cutpoint || j == k ? (f->gradient[j] - row[j]) / step : 0;
        if (!is_cutpoint)
            row[k] = fabs(row[k]) + fabs(f->gradient[k]) / point.parameters[k];
    }
    return GS_OK;
}

gs_status gs_parameter_curvature(gs_freezer *freezer, gs_mixed_point point, double *matrix,
                                 gs_call *call) {
    GS_TRY(add_coefficient_rows(freezer, point, matrix, call));
    GS_TRY(add_aux_rows(freezer, point, matrix, call));
    gs_mirror_lower(matrix, freezer->density->size);
    return GS_OK;
}

static gs_status prune(gs_store *scratch, gs_freezer *f, gs_mixed_point point, gs_call *call) {
    gs_transport *t = &f->density->transport;
    size_t n = f->density->size, count = t->coupling_count;
    double *before = gs_arena_doubles(&scratch->arena, n * n),
           *after = gs_arena_doubles(&scratch->arena, n * n);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    gs_coupling *all;
    GS_TRY(gs_store_array(scratch, count, sizeof *all, (void *)&all, call));
    memcpy(all, t->couplings, count * sizeof *all);
    GS_TRY(add_coefficient_rows(f, point, before, call));
    t->coupling_count = t->nested_count;
    for (size_t k = t->nested_count; k < count; k++) {
        size_t parameter = all[k].source - t->upstream_row;
        if (parameter >= coefficient_count(f) || f->shares[parameter] >= weak_share)
            t->couplings[t->coupling_count++] = all[k];
    }
    GS_TRY(gs_send_couplings(t, call));
    GS_TRY(add_coefficient_rows(f, point, after, call));
    for (size_t at = 0; at < n * n; at++)
        after[at] = (1 + max_rise) * before[at] - after[at];
    GS_TRY(gs_cholesky(after, n, 0, call));
    for (size_t j = 0; j < coefficient_count(f); j++)
        if (gs_is_dropped(after, n, j)) {
            memcpy(t->couplings, all, count * sizeof *all);
            t->coupling_count = count;
            return gs_send_couplings(t, call);
        }
    return GS_OK;
}

gs_status gs_prune_couplings(gs_freezer *freezer, gs_mixed_point point, gs_call *call) {
    const gs_transport *t = &freezer->density->transport;
    if (t->coupling_count - t->nested_count < MIN_PRUNED_COUPLINGS ||
        freezer->density->size > MAX_PRUNED_SIZE)
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(t->store.device, prune, freezer, point, call);
}
