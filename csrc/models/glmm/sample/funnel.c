/* Finds the funnel's directions and weights from how the curvature changes with the variances. */
#include "models/glmm/sample/funnel.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "infer/random.h"
#include "linalg/host/dense.h"
#include "linalg/host/ritz.h"

enum { FEW_LEVELS = 100, MAX_ROWS = 32, KRYLOV_STEPS = 3 };

/* The relative change of a variance, in a difference. */
static const double nudge = 0.02;

/* A direction is scaled only if its precision falls by this share of a variance's rise. */
static const double min_share = 0.05;

/* A variance that is this many times larger stands for infinity. */
static const double huge_ratio = 1e4;

static const double max_floor = 0.9, min_base = 1e-3;

static double variance_of(gs_root_row row, const double *roots) {
    return gs_dot(roots + row.first, roots + row.first, row.length);
}

static double spread_of(const gs_funnel *f, size_t k, const double *roots) {
    double spread = f->bases[k];
    for (size_t m = 0; m < f->row_count; m++)
        spread += f->weights[k * f->row_count + m] * variance_of(f->rows[m], roots);
    return spread;
}

static double scale_of(const gs_funnel *f, size_t k, double spread) {
    return 1 / sqrt(f->floors[k] + (1 - f->floors[k]) / spread);
}

static double offset_along(const gs_funnel *f, size_t k, const double *point) {
    double offset = 0;
    for (size_t j = 0; j < f->size; j++)
        offset += f->duals[k * f->size + j] * (point[j] - f->centre[j]);
    return offset;
}

double gs_widen(const gs_funnel *funnel, const double *roots, const double *narrow, double *point) {
    const gs_funnel *f = funnel;
    double log_jacobian = 0;
    for (size_t k = 0; k < f->count; k++) {
        double scale = scale_of(f, k, spread_of(f, k, roots));
        gs_add_multiple(point, (scale - 1) * offset_along(f, k, narrow),
                        f->directions + k * f->size, f->size);
        log_jacobian += log(scale);
    }
    return log_jacobian;
}

/* A dual is orthogonal to the other directions, so the updates do not affect each other. */
void gs_narrow_gradient(const gs_funnel *funnel, const double *roots, const double *narrow,
                        double *gradient, double *by_roots) {
    const gs_funnel *f = funnel;
    for (size_t k = 0; k < f->count; k++) {
        double spread = spread_of(f, k, roots), scale = scale_of(f, k, spread);
        double along = gs_dot(f->directions + k * f->size, gradient, f->size);
        gs_add_multiple(gradient, (scale - 1) * along, f->duals + k * f->size, f->size);
        double by_spread = (along * offset_along(f, k, narrow) * scale + 1) * (1 - f->floors[k]) *
                           (scale / spread) * (scale / spread) / 2;
        for (size_t m = 0; m < f->row_count; m++)
            gs_add_multiple(by_roots + f->rows[m].first,
                            2 * by_spread * f->weights[k * f->row_count + m],
                            roots + f->rows[m].first, f->rows[m].length);
    }
}

typedef struct {
    gs_funnel *funnel;
    const gs_funnel_input *input;
    double *roots, *ratios;    /* other roots, and the variances' ratios that give them */
    double *central, *changed; /* the curvatures at the centre, and with those roots */
    double *root, *transposed; /* U, for which U U' is the first one's inverse */
    double *first, *second;    /* GS_MAX_FUNNELS vectors each */
} search;

/* Leaves the central curvature less the new one in `changed`. */
static gs_status change_variances(const search *s, gs_call *call) {
    const gs_funnel *f = s->funnel;
    memcpy(s->roots, s->input->roots, s->input->effects->squares * sizeof *s->roots);
    for (size_t m = 0; m < f->row_count; m++)
        for (size_t j = 0; j < f->rows[m].length; j++)
            s->roots[f->rows[m].first + j] *= sqrt(s->ratios[m]);
    GS_TRY(s->input->curvature(s->input->context, s->roots, s->changed, call));
    for (size_t at = 0; at < f->size * f->size; at++)
        s->changed[at] = s->central[at] - s->changed[at];
    return GS_OK;
}

static gs_status multiply_whitened(const void *context, const double *vectors, double *products,
                                   gs_call *call) {
    const search *s = context;
    size_t n = s->funnel->size;
    GS_TRY(gs_multiply_transposed(s->first, vectors, GS_MAX_FUNNELS, s->root, n, call));
    GS_TRY(gs_multiply_transposed(s->second, s->first, GS_MAX_FUNNELS, s->changed, n, call));
    return gs_multiply_transposed(products, s->second, GS_MAX_FUNNELS, s->transposed, n, call);
}

/* Each variance changes by a different ratio, so that the eigenvectors tell them apart. */
static gs_status find_directions(const search *s, gs_arena *scratch, gs_call *call) {
    gs_funnel *f = s->funnel;
    size_t n = f->size;
    gs_ritz_pairs pairs = gs_ritz_pairs_alloc(scratch, n, (size_t)KRYLOV_STEPS * GS_MAX_FUNNELS);
    GS_TRY(gs_arena_check(scratch, call));
    GS_TRY(s->input->curvature(s->input->context, s->input->roots, s->central, call));
    GS_TRY(gs_cholesky(memcpy(s->changed, s->central, n * n * sizeof(double)), n, 0, call));
    GS_TRY(gs_inverse_root(s->root, s->changed, n, call));
    gs_transpose(memcpy(s->transposed, s->root, n * n * sizeof(double)), n);
    for (size_t m = 0; m < f->row_count; m++)
        s->ratios[m] = 1 + nudge * (1 + (double)m / (double)f->row_count);
    GS_TRY(change_variances(s, call));
    gs_random_normals(&(gs_random){0}, pairs.basis, GS_MAX_FUNNELS * n);
    GS_TRY(gs_find_ritz_pairs(&pairs, &(gs_block_operator){n, GS_MAX_FUNNELS, multiply_whitened, s},
                              GS_MAX_FUNNELS, scratch, call));
    for (size_t k = 0; k < GS_MAX_FUNNELS && pairs.values[k] > min_share * nudge; k++)
        f->count += gs_ritz_vector(&pairs, k, s->first + f->count * n);
    GS_TRY(gs_multiply_transposed(f->directions, s->first, f->count, s->root, n, call));
    return gs_multiply_transposed(f->duals, f->directions, f->count, s->central, n, call);
}

/* Writes the share of its precision that each direction loses, when row m's variance is multiplied
 * by `ratio`. If m is SIZE_MAX, every row's is. */
static gs_status find_losses(const search *s, size_t m, double ratio, double *losses,
                             gs_call *call) {
    const gs_funnel *f = s->funnel;
    for (size_t row = 0; row < f->row_count; row++)
        s->ratios[row] = m == row || m == SIZE_MAX ? ratio : 1;
    GS_TRY(change_variances(s, call));
    GS_TRY(gs_multiply_transposed(s->first, f->directions, f->count, s->changed, f->size, call));
    for (size_t k = 0; k < f->count; k++)
        losses[k] = fmax(gs_dot(s->first + k * f->size, f->directions + k * f->size, f->size), 0);
    return GS_OK;
}

static gs_status find_weights(const search *s, gs_call *call) {
    gs_funnel *f = s->funnel;
    double losses[GS_MAX_FUNNELS], totals[GS_MAX_FUNNELS] = {0};
    GS_TRY(find_losses(s, SIZE_MAX, huge_ratio, losses, call));
    for (size_t k = 0; k < f->count; k++)
        f->floors[k] = fmin(fmax(1 - losses[k], 0), max_floor);
    for (size_t m = 0; m < f->row_count; m++) {
        GS_TRY(find_losses(s, m, 1 + nudge, losses, call));
        for (size_t k = 0; k < f->count; k++)
            totals[k] += f->weights[k * f->row_count + m] =
                fmin(losses[k] * (1 + nudge) / nudge / (1 - f->floors[k]), 1);
    }
    for (size_t k = 0; k < f->count; k++) {
        double shrinkage = fmin((1 - min_base) / totals[k], 1);
        f->bases[k] = 1 - shrinkage * totals[k];
        for (size_t m = 0; m < f->row_count; m++)
            f->weights[k * f->row_count + m] *= shrinkage / f->rows[m].variance;
    }
    return GS_OK;
}

static gs_status fit(gs_funnel *f, const gs_funnel_input *input, gs_arena *scratch, gs_call *call) {
    size_t square = f->size * f->size, vectors = GS_MAX_FUNNELS * f->size;
    search s = {f,
                input,
                gs_arena_doubles(scratch, input->effects->squares),
                gs_arena_doubles(scratch, f->row_count),
                gs_arena_doubles(scratch, square),
                gs_arena_doubles(scratch, square),
                gs_arena_doubles(scratch, square),
                gs_arena_doubles(scratch, square),
                gs_arena_doubles(scratch, vectors),
                gs_arena_doubles(scratch, vectors)};
    GS_TRY(find_directions(&s, scratch, call));
    return f->count ? find_weights(&s, call) : GS_OK;
}

gs_status gs_find_funnel(gs_funnel *funnel, const gs_funnel_input *input, gs_arena *arena,
                         gs_call *call) {
    const gs_effects *e = input->effects;
    size_t n = input->size;
    gs_funnel f = {.size = n,
                   .rows = gs_arena_alloc(arena, MAX_ROWS, sizeof *f.rows),
                   .centre = gs_arena_doubles(arena, n),
                   .directions = gs_arena_doubles(arena, GS_MAX_FUNNELS * n),
                   .duals = gs_arena_doubles(arena, GS_MAX_FUNNELS * n),
                   .weights = gs_arena_doubles(arena, (size_t)GS_MAX_FUNNELS * MAX_ROWS)};
    GS_TRY(gs_arena_check(arena, call));
    memcpy(f.centre, input->centre, n * sizeof *f.centre);
    for (const gs_effect_group *g = e->groups; g < e->groups + e->group_count; g++)
        for (size_t a = 0; g->levels <= FEW_LEVELS && a < g->size && f.row_count < MAX_ROWS; a++) {
            gs_root_row row = {g->square + a * g->size, g->size, 0};
            row.variance = variance_of(row, input->roots);
            f.rows[f.row_count++] = row;
        }
    gs_arena scratch = {0};
    gs_status status = n && f.row_count ? fit(&f, input, &scratch, call) : GS_OK;
    gs_arena_free(&scratch);
    *funnel = f;
    return status;
}
