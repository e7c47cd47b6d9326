/* Finds the null space of the information when the levels with no events have no weight. */
#include "models/glm/fit/flat_directions.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/start.h"

/* At this multiple of their depth, the levels' weights are far below the next fraction of an
 * average row's. */
static const double extra_depth = 4, min_weight = 1e-25;

typedef struct {
    const gs_glm *model;
    const gs_coordinates *coordinates;
    const double *reference_diagonal;
    gs_no_events *levels;
    bool *left_out;
    double *user_vector;
} recorder;

/* The size of a vector's entry, as the norm of its term in the linear predictors. */
static double term_size(const recorder *r, const double *vector, size_t j) {
    return fabs(vector[j]) * sqrt(r->reference_diagonal[j]);
}

/* The first parameter is the constant, if there is a pivot column (coordinates.h). */
static size_t largest_term(const recorder *r, const double *vector) {
    size_t best = r->coordinates->pivot != GS_NO_INDEX;
    for (size_t j = best + 1; j < r->coordinates->size; j++)
        best = term_size(r, vector, j) > term_size(r, vector, best) ? j : best;
    return best;
}

/* An entry that is rounding error would give its parameter a huge standard error. */
static void record(const recorder *r, double *vector, size_t pivot) {
    const gs_coordinates *c = r->coordinates;
    double size = term_size(r, vector, pivot);
    double noise = size * (gs_glm_is_single(&r->model->design) ? 1e-4 : 1e-8);
    for (size_t j = 0; j < c->size; j++)
        vector[j] = term_size(r, vector, j) > noise ? vector[j] : 0;
    gs_sparse_apply(&c->to_user, vector, r->user_vector);
    if (!gs_add_flat_direction(r->levels, r->user_vector,
                               size * size / gs_glm_start_weight(r->model)))
        return;
    for (size_t i = 0; i < gs_glm_coef_block_size(r->model); i++)
        r->left_out[i] |= c->position[i] == pivot;
}

/* Each vector leaves out its largest term, which is then eliminated from the later ones. */
static void record_basis(const recorder *r, gs_null_basis basis) {
    size_t n = r->coordinates->size;
    double *end = basis.vectors + basis.count * n;
    for (double *vector = basis.vectors; vector < end; vector += n) {
        size_t pivot = largest_term(r, vector);
        for (double *later = vector + n; later < end; later += n)
            gs_add_multiple(later, -later[pivot] / vector[pivot], vector, n);
        record(r, vector, pivot);
    }
}

static gs_status find_null_basis(const gs_information_matrix *h, const bool *is_empty,
                                 gs_factorisation *f, gs_null_basis *basis, gs_arena *arena,
                                 gs_call *call) {
    gs_pivot_rules rules = {.max_amplification = gs_glm_max_amplification(&h->model->design),
                            .is_left_out = is_empty};
    GS_TRY(gs_factorise(f, h->matrix, rules, call));
    size_t n = f->root.split.size;
    double *noises = gs_arena_doubles(arena, n);
    gs_gram_source source;
    GS_TRY(gs_glm_open_source(h, &source, arena, call));
    for (size_t j = 0; j < n; j++)
        noises[j] = 1e-11 * sqrt(f->diagonal[j]);
    source.noises = noises;
    gs_status status = gs_complete(f, &source, basis, arena, call);
    gs_glm_close_source(&source);
    return status;
}

static gs_status find(gs_glm_search *s, recorder r, gs_arena *arena, gs_call *call) {
    size_t n = s->target.size;
    bool *is_empty = gs_arena_alloc(arena, n, sizeof *is_empty);
    double *vector = gs_arena_doubles(arena, n);
    r.user_vector = gs_arena_doubles(arena, gs_glm_size(r.model));
    GS_TRY(gs_arena_check(arena, call));
    gs_information_matrix h =
        gs_objective_information(&s->objective, GS_EXPECTED, s->maximum.point);
    gs_add_multiple(s->objective.standardized, extra_depth - 1, s->objective.shift,
                    gs_glm_coefficient_count(&r.model->design));
    GS_TRY(gs_glm_form_information(&h, call));
    for (size_t j = 0; j < n; j++) {
        is_empty[j] = h.matrix[j * n + j] < min_weight * r.reference_diagonal[j];
        if (is_empty[j]) {
            memset(vector, 0, n * sizeof *vector);
            vector[j] = 1;
            record(&r, vector, j);
        }
    }
    gs_null_basis basis;
    GS_TRY(find_null_basis(&h, is_empty, &s->factor.factorisation, &basis, arena, call));
    record_basis(&r, basis);
    s->factor.base.amplification = gs_amplification(&s->factor.factorisation);
    s->factor.is_set = isfinite(s->factor.base.amplification);
    return GS_OK;
}

gs_status gs_find_flat_directions(gs_glm_search *search, gs_no_events *levels, bool *left_out,
                                  bool *has_found, gs_call *call) {
    size_t count = gs_no_events_count(levels);
    gs_arena arena = {0};
    recorder r = {&search->objective.model, &search->objective.coordinates,
                  search->reference.diagonal, levels, .left_out = left_out};
    gs_status status = find(search, r, &arena, call);
    gs_arena_free(&arena);
    *has_found = gs_no_events_count(levels) > count;
    return status;
}
