/* Each coupling, here and in couplings.c, is found in the same way: move what is upstream by one
 * unit, let the effects downstream respond, and read off the linear terms that would give that
 * response. */
#include "models/glmm/sample/freezing.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/eigen.h"

enum { MAX_NEWTON_STEPS = 100, MAX_SEARCH_ROUNDS = 10 };

/* The mode is found once a step is this short, as a mean square in z. */
static const double mode_tolerance = 1e-3;

gs_status gs_freezer_init(gs_freezer *freezer, gs_mixed_density *density, gs_store *store,
                          gs_call *call) {
    gs_arena *arena = &store->arena;
    size_t count = density->effects.count, squares = density->effects.squares;
    *freezer =
        (gs_freezer){density,
                     .mode = gs_arena_doubles(arena, count),
                     .mode_scores = gs_arena_doubles(arena, count),
                     .mode_totals = gs_arena_doubles(arena, density->size),
                     .shares = gs_arena_doubles(arena, density->size),
                     .precisions = gs_arena_doubles(arena, 3 * squares + GS_MAX_GROUP_COLUMNS),
                     .parameters = gs_arena_doubles(arena, density->size),
                     .roots = gs_arena_doubles(arena, squares),
                     .gradient = gs_arena_doubles(arena, density->size)};
    return gs_responder_init(&freezer->responder, density, store, call);
}

static void copy_lane(const gs_responder *r, const double *block, double *values) {
    for (size_t e = 0; e < r->count; e++)
        values[e] = block[e * r->width];
}

void gs_place_at_mode(const gs_freezer *freezer, gs_mixed_point point) {
    const gs_freezer *f = freezer;
    const gs_responder *r = &f->responder;
    gs_use_lanes(f->density, 0);
    for (size_t lane = 0; lane < GS_LANE_QUAD; lane++)
        gs_set_lane(f->density, lane, point);
    for (size_t at = 0; at < r->count * r->width; at += r->width)
        for (size_t lane = 0; lane < r->width; lane++)
            r->effects[at + lane] = f->mode[at / r->width];
}

/* The response of group h's descendants to its columns from `first` on. Levels with different
 * parents do not interact, so one lane moves that column in all of h's levels at once. */
static gs_status respond_to_group(gs_freezer *f, gs_mixed_point point, size_t h, size_t first,
                                  gs_call *call) {
    const gs_responder *r = &f->responder;
    const gs_effects *effects = &f->density->effects;
    const gs_effect_group *group = &effects->groups[h];
    size_t lanes = gs_min(GS_LANE_QUAD, group->size - first);
    bool has_descendants = false;
    for (size_t g = 0; g < effects->group_count; g++) {
        const gs_effect_group *other = &effects->groups[g];
        has_descendants |= other->parents[h] != NULL;
        for (size_t k = other->square; k < other->square + other->size * other->size; k++)
            f->roots[k] = other->parents[h] ? point.roots[k] : 0;
    }
    gs_linearise_at(r, (gs_mixed_point){point.parameters, f->roots});
    gs_clear_block(r, r->effects);
    for (size_t lane = 0; lane < lanes; lane++)
        for (size_t level = 0; level < group->levels; level++)
            r->effects[gs_effect_at(group, level, first + lane) * r->width + lane] = 1;
    GS_TRY(gs_pass_at_effects(r, GS_CURVATURE_PASS, r->effects, call));
    GS_TRY(gs_read_scores(r, has_descendants ? r->forcing : r->scores, call));
    if (!has_descendants)
        return GS_OK;
    double energies[GS_LANE_QUAD] = {0}, gains[GS_LANE_QUAD];
    double precision = gs_precision_at(f->density, point.parameters).value;
    for (size_t lane = 0; lane < lanes; lane++)
        for (size_t level = 0; level < group->levels; level++)
            energies[lane] -=
                precision * r->forcing[gs_effect_at(group, level, first + lane) * r->width + lane];
    GS_TRY(gs_respond(r, energies, gains, call));
    gs_find_linear_terms(r);
    return GS_OK;
}

/* Sets one column of a group's H, and its descendants' couplings to that column. */
static void read_group_column(const gs_freezer *f, size_t h, size_t column) {
    const gs_responder *r = &f->responder;
    const gs_transport *t = &f->density->transport;
    const gs_effect_group *groups = t->effects->groups;
    const double *terms = r->scores + column % GS_LANE_QUAD;
    for (size_t a = column; a < groups[h].size; a++)
        for (size_t level = 0; level < groups[h].levels; level++)
            gs_curvatures(t, h, a, column)[level] = gs_curvatures(t, h, column, a)[level] =
                -terms[gs_effect_at(&groups[h], level, a) * r->width];
    for (size_t g = 0; g < t->effects->group_count; g++)
        for (size_t k = 0; groups[g].parents[h] && k < gs_effect_count(&groups[g]); k++)
            gs_nested_couplings(t, g, h, column)[k].factor =
                -terms[(groups[g].first + k) * r->width];
}

/* Descendants come first, because an ancestor's H is what remains once they have responded. */
static gs_status find_curvatures(gs_freezer *f, gs_mixed_point point, gs_call *call) {
    gs_transport *t = &f->density->transport;
    for (size_t k = t->effects->group_count; k-- > 0;) {
        size_t h = t->effects->order[k];
        const gs_effect_group *group = &t->effects->groups[h];
        for (size_t column = 0; column < group->size; column++) {
            if (column % GS_LANE_QUAD == 0)
                GS_TRY(respond_to_group(f, point, h, column, call));
            read_group_column(f, h, column);
        }
        if (group->first > t->effects->tier_starts[group->tier])
            continue;
        GS_TRY(gs_send_frozen(t, call));
        if (group->tier + 1 < t->effects->tiers)
            GS_TRY(gs_send_couplings(t, call));
    }
    return GS_OK;
}

static void invert_covariances(const gs_freezer *f, const double *roots) {
    const gs_effects *effects = &f->density->effects;
    double *covariance = f->precisions + effects->squares, *vectors = covariance + effects->squares,
           *values = vectors + effects->squares;
    for (const gs_effect_group *g = effects->groups; g < effects->groups + effects->group_count;
         g++) {
        size_t q = g->size;
        for (size_t at = 0; at < q * q; at++)
            covariance[at] =
                gs_dot(roots + g->square + at / q * q, roots + g->square + at % q * q, q);
        gs_small_eigen(covariance, q, values, vectors);
        for (size_t a = q; a-- > 0;)
            values[a] = 1 / fmax(values[a], 1e-30 * values[0]);
        gs_from_eigen(values, vectors, q, f->precisions + g->square);
    }
}

/* Returns u' Q u for the effects u in one lane of a block, where Q is their prior's precision. If
 * `products` is not NULL, it is a block whose first lane receives Q u. */
static double prior_form(const gs_freezer *f, const double *u, double *products) {
    const gs_effects *effects = &f->density->effects;
    size_t width = f->responder.width;
    double form = 0;
    for (const gs_effect_group *g = effects->groups; g < effects->groups + effects->group_count;
         g++)
        for (size_t a = 0; a < g->size; a++)
            for (size_t level = 0; level < g->levels; level++) {
                double product = 0;
                for (size_t b = 0; b < g->size; b++)
                    product += f->precisions[g->square + a * g->size + b] *
                               u[gs_effect_at(g, level, b) * width];
                form += product * u[gs_effect_at(g, level, a) * width];
                if (products)
                    products[gs_effect_at(g, level, a) * width] = product;
            }
    return form;
}

/* The log density of the effects in one lane of their block, after a pass at them. */
static double joint_value(const gs_freezer *f, size_t lane, double precision) {
    return precision * gs_read_totals(&f->density->rows, lane, f->gradient) -
           prior_form(f, f->responder.effects + lane, NULL) / 2;
}

/* Each lane tries a step half as long as the one before. Returns whether the mode has moved. */
static gs_status search_line(gs_freezer *f, gs_mixed_point point, double value, bool *has_moved,
                             gs_call *call) {
    const gs_responder *r = &f->responder;
    double *step = r->direction, precision = gs_precision_at(f->density, point.parameters).value;
    copy_lane(r, r->effects, step);
    *has_moved = false;
    for (int round = 0; round < MAX_SEARCH_ROUNDS && !*has_moved; round++) {
        double lengths[GS_LANE_QUAD], best = 0;
        gs_place_at_mode(f, point);
        for (int lane = 0; lane < GS_LANE_QUAD; lane++) {
            lengths[lane] = ldexp(1, -(round * GS_LANE_QUAD + lane));
            for (size_t e = 0; e < r->count; e++)
                r->effects[e * r->width + (size_t)lane] += lengths[lane] * step[e];
        }
        GS_TRY(gs_pass_at_effects(r, GS_SCORE_PASS, r->effects, call));
        for (size_t lane = 0; lane < GS_LANE_QUAD; lane++) {
            double trial = joint_value(f, lane, precision);
            best = trial > value ? lengths[lane] : best;
            value = trial > value ? trial : value;
        }
        *has_moved = best > 0;
        gs_add_multiple(f->mode, best, step, r->count);
    }
    return GS_OK;
}

static gs_status evaluate_mode(gs_freezer *f, gs_mixed_point point, uint32_t kind, gs_call *call) {
    const gs_responder *r = &f->responder;
    gs_place_at_mode(f, point);
    GS_TRY(gs_pass_at_effects(r, kind, r->effects, call));
    GS_TRY(gs_read_scores(r, r->scores, call));
    copy_lane(r, r->scores, f->mode_scores);
    gs_read_totals(&f->density->rows, 0, f->mode_totals);
    return GS_OK;
}

static gs_status take_newton_step(gs_freezer *f, gs_mixed_point point, bool *is_done,
                                  gs_call *call) {
    const gs_responder *r = &f->responder;
    double precision = gs_precision_at(f->density, point.parameters).value, gains[GS_LANE_QUAD];
    GS_TRY(evaluate_mode(f, point, GS_WEIGHT_PASS, call));
    double value = joint_value(f, 0, precision);
    GS_TRY(find_curvatures(f, point, call));
    gs_place_at_mode(f, point);
    gs_clear_block(r, r->forcing);
    prior_form(f, r->effects, r->forcing);
    for (size_t e = 0; e < r->count; e++)
        r->forcing[e * r->width] = f->mode_scores[e] - r->forcing[e * r->width] / precision;
    gs_linearise_at(r, point);
    GS_TRY(gs_respond(r, NULL, gains, call));
    bool has_moved;
    GS_TRY(search_line(f, point, value, &has_moved, call));
    *is_done = !has_moved || gains[0] < mode_tolerance * (double)r->count;
    return GS_OK;
}

gs_status gs_freeze(gs_freezer *freezer, gs_mixed_point point, gs_call *call) {
    const gs_responder *r = &freezer->responder;
    gs_transport *t = &freezer->density->transport;
    memcpy(freezer->density->anchor, point.parameters, freezer->density->size * sizeof(double));
    invert_covariances(freezer, point.roots);
    bool is_done = false;
    for (int step = 0; step < MAX_NEWTON_STEPS && !is_done; step++)
        GS_TRY(take_newton_step(freezer, point, &is_done, call));
    GS_TRY(evaluate_mode(freezer, point, GS_SCORE_PASS, call));
    GS_TRY(gs_find_shifts(t, call));
    GS_TRY(gs_read_rows(t->lanes, t->job.shift_row, r->count, r->shifts, call));
    gs_find_linear_terms(r);
    copy_lane(r, r->scores, t->frozen);
    return gs_send_frozen(t, call);
}

gs_status gs_move_mode(gs_freezer *freezer, gs_mixed_point point, gs_call *call) {
    const gs_responder *r = &freezer->responder;
    const gs_transport *t = &freezer->density->transport;
    gs_use_lanes(freezer->density, 0);
    gs_set_lane(freezer->density, 0, point);
    GS_TRY(gs_send_inputs(t->lanes, call));
    GS_TRY(gs_transport_forward(t, (gs_transport_mode){.ignores_z = true}, call));
    GS_TRY(gs_read_rows(t->lanes, t->job.effect_row, r->count, r->effects, call));
    copy_lane(r, r->effects, freezer->mode);
    return GS_OK;
}

/* `column` is a user's column in terms of the whitened ones. The levels with most information count
 * for most. */
static double sampling_variance(const gs_transport *t, size_t g, const double *column) {
    const gs_effect_group *group = &t->effects->groups[g];
    double sum = 0, squares = 0;
    for (size_t level = 0; level < group->levels; level++) {
        double h = 0;
        for (size_t a = 0; a < group->size; a++)
            for (size_t b = 0; column[a] != 0 && b < group->size; b++)
                h += column[a] * gs_curvatures(t, g, a, b)[level] * column[b];
        sum += h;
        squares += h * h;
    }
    return sum / squares;
}

void gs_sampling_variances(const gs_freezer *freezer, const double *parameters, double *variances) {
    const gs_effects *e = &freezer->density->effects;
    double precision = gs_precision_at(freezer->density, parameters).value;
    for (size_t g = 0; g < e->group_count; g++) {
        size_t q = e->groups[g].size;
        const double *basis = e->bases + e->groups[g].square;
        for (size_t a = 0; a < q; a++) {
            double column[GS_MAX_GROUP_COLUMNS] = {0};
            for (size_t i = a + 1; i-- > 0;)
                column[i] = ((i == a) - gs_dot(basis + i * q, column, q)) / basis[i * q + i];
            variances[e->groups[g].square + a * (q + 1)] =
                sampling_variance(&freezer->density->transport, g, column) / precision;
        }
    }
}
