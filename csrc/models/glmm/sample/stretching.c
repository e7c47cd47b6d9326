/* A Krylov space that starts from the shifts of whole groups finds those directions in a few
 * passes. */
#include "models/glmm/sample/stretching.h"

#include <math.h>
#include <string.h>

#include "linalg/host/ritz.h"

enum { KRYLOV_STEPS = 6, FEW_EFFECTS = 512, MAX_BASIS_VALUES = 64 << 20 };

/* A direction is left alone unless its curvature differs from 1 by more than this factor. */
static const double min_ratio = 1.8;

static gs_status multiply(const void *responder, const double *vectors, double *products,
                          gs_call *call) {
    return gs_multiply_curvature(responder, vectors, products, call);
}

/* Start k is the gradient of the sum of the effects of column k, among all the groups' columns. Any
 * further starts are random. */
static gs_status write_starts(const gs_responder *r, size_t starts, double *basis, gs_call *call) {
    const gs_effects *e = &r->density->effects;
    gs_random_normals(&(gs_random){0}, basis, starts * r->count);
    for (size_t g = 0, column = 0, k = 0; g < e->group_count && k < starts;) {
        size_t lanes = 0;
        gs_clear_block(r, r->forcing);
        for (; lanes < GS_LANE_QUAD && g < e->group_count; lanes++) {
            for (size_t level = 0; level < e->groups[g].levels; level++)
                r->forcing[gs_effect_at(&e->groups[g], level, column) * r->width + lanes] = 1;
            column = (column + 1) % e->groups[g].size;
            g += column == 0;
        }
        GS_TRY(gs_pull_back_forcing(r, call));
        memcpy(basis + k * r->count, r->residual, lanes * r->count * sizeof *basis);
        k += lanes;
    }
    return GS_OK;
}

static gs_status stretch(const gs_responder *r, gs_latent *latent, gs_arena *arena, gs_call *call) {
    const gs_effects *e = &r->density->effects;
    size_t columns = 0, n = r->count;
    for (size_t g = 0; g < e->group_count; g++)
        columns += e->groups[g].size;
    size_t starts = n <= FEW_EFFECTS ? GS_MAX_STRETCHES : gs_min(columns, GS_MAX_STRETCHES);
    starts = gs_round_up(starts, GS_LANE_QUAD);
    size_t count = gs_clamp(MAX_BASIS_VALUES / n / starts, 2, KRYLOV_STEPS) * starts;
    gs_ritz_pairs pairs = gs_ritz_pairs_alloc(arena, n, count);
    double *directions = gs_arena_doubles(arena, GS_MAX_STRETCHES * n), stretches[GS_MAX_STRETCHES];
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(write_starts(r, starts, pairs.basis, call));
    GS_TRY(gs_find_ritz_pairs(&pairs, &(gs_block_operator){n, GS_LANE_QUAD, multiply, r}, starts,
                              arena, call));
    size_t rank = 0;
    for (size_t low = count, high = 0; high < low && rank < GS_MAX_STRETCHES;) {
        size_t k = pairs.values[low - 1] * pairs.values[high] < 1 ? --low : high++;
        stretches[rank] = 1 / sqrt(pairs.values[k]);
        if (pairs.values[k] > 0 && fmax(pairs.values[k], 1 / pairs.values[k]) > min_ratio)
            rank += gs_ritz_vector(&pairs, k, directions + rank * n);
    }
    return gs_stretch_latent(latent, rank, directions, stretches, call);
}

gs_status gs_find_stretches(const gs_responder *responder, gs_mixed_point point, gs_latent *latent,
                            gs_call *call) {
    if (!responder->density->effects.is_crossed)
        return GS_OK;
    gs_linearise_at(responder, point);
    gs_arena arena = {0};
    gs_status status = stretch(responder, latent, &arena, call);
    gs_arena_free(&arena);
    return status;
}
