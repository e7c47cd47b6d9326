#include "models/glm/aliases.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/rows/qr.h"

/* A column is aliased if the earlier ones leave less than this share of its centred length. R's
 * 1e-7 would drop a column of NIST's Filip problem, which has full rank. */
static const double min_remainder = 1e-11;

/* So it is if what they leave could be the rounding errors of the columns that took part, as for a
 * small difference of large ones. Those are relative to the stored lengths, and the caller's. */
static const double stored_noise[] = {
    [GS_FLOAT16] = 1e-3, [GS_FLOAT32] = 2 * FLT_EPSILON, [GS_FLOAT64] = 1e-13};
static const double natural_noise = 2 * DBL_EPSILON;

gs_status gs_glm_geometry(const gs_glm *model, bool is_sampled, gs_arena *arena, double **geometry,
                          gs_call *call) {
    gs_query query = gs_information_at(GS_GEOMETRY, NULL);
    query.is_sampled = is_sampled;
    *geometry = gs_arena_doubles(arena, gs_answer_size(&model->design, &query));
    GS_TRY(gs_arena_check(arena, call));
    return gs_glm_ask(model, &query, *geometry, call);
}

/* A column, in units of its scale: a stored one plus a multiple of the constant. */
typedef struct {
    size_t stored; /* 0 if it is constant */
    double level;
    bool *aliased;
    size_t place; /* in the witness */
    double scale;
} candidate;

typedef struct {
    const gs_glm *model;
    size_t side, count;
    candidate *candidates;
    double *witness;
} contest;

/* The witness sums the aliased columns' remainders, under weights that no pattern can cancel. */
static void add_witness(const contest *c, size_t aliased, size_t part, double share) {
    double margin = gs_glm_is_single(&c->model->design) ? 0.03 : 1e-6;
    if (c->witness)
        c->witness[c->candidates[part].place] +=
            (2 + sin((double)aliased)) * share / margin / c->candidates[part].scale;
}

/* X'X can show that the columns that vary are independent of each other and of the constant. */
static gs_status test_geometry(const gs_glm *model, const double *geometry, const bool *ignored,
                               bool *is_clear, gs_arena *arena, gs_call *call) {
    size_t side = model->design.columns + 1, n = 1,
           *places = gs_arena_take(arena, side, sizeof *places);
    double *l = gs_arena_doubles(arena, side * side), *u = gs_arena_doubles(arena, side * side);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < model->design.columns; j++)
        if (!gs_is_constant(&model->scaling[j]) && !(ignored && ignored[model->intercept + j]))
            places[n++] = 1 + j;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            l[i * n + j] = geometry[places[i] * side + places[j]];
    GS_TRY(gs_cholesky(l, n, 0, call));
    GS_TRY(gs_inverse_root(u, l, n, call));
    *is_clear = gs_glm_trusts_cholesky(&model->design, gs_error_amplification(l, u, n));
    return GS_OK;
}

gs_status gs_glm_is_clear(const gs_glm *model, const double *geometry, const bool *ignored,
                          bool *is_clear, gs_call *call) {
    gs_arena arena = {0};
    gs_status status = test_geometry(model, geometry, ignored, is_clear, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* Then only constant columns can be aliased. */
static void decide_constants(const contest *c) {
    size_t constant = c->count; /* the first that is not 0 */
    for (size_t i = 0; i < c->count; i++) {
        candidate column = c->candidates[i];
        bool is_level = !column.stored && column.level != 0;
        constant = is_level ? gs_min(constant, i) : constant;
        if (column.stored || constant == i)
            continue;
        *column.aliased = true;
        add_witness(c, i, i, 1);
        if (column.level != 0)
            add_witness(c, i, constant, -column.level / c->candidates[constant].level);
    }
}

/* The columns kept so far, as Q T with orthonormal Q and triangular T. Each is one row. */
typedef struct {
    size_t side, kept;
    double *q, *t;
    double *noises;          /* the length of each one's rounding error */
    double *shares, *errors; /* of each in the latest vector, and what those add to its error */
    size_t *candidates;
} basis;

/* Gram and Schmidt's method, twice over, on the vector in Q's next row. Gives what it leaves. */
static double orthogonalise(const basis *b) {
    double *vector = b->q + b->kept * b->side, *t = b->t + b->kept * b->side;
    memset(t, 0, b->side * sizeof *t);
    for (int pass = 0; pass < 2; pass++)
        for (size_t k = 0; k < b->kept; k++) {
            double share = gs_dot(b->q + k * b->side, vector, b->side);
            t[k] += share;
            for (size_t i = 0; i < b->side; i++)
                vector[i] -= share * b->q[k * b->side + i];
        }
    return gs_norm(vector, b->side);
}

/* The length of the rounding errors in the combination that was just taken off. */
static double combined_noise(const basis *b) {
    memcpy(b->shares, b->t + b->kept * b->side, b->kept * sizeof(double));
    for (size_t k = b->kept; k-- > 0;) {
        const double *t = b->t + k * b->side;
        double share = b->shares[k] / t[k];
        for (size_t i = 0; i < k; i++)
            b->shares[i] -= share * t[i];
        b->shares[k] = share;
        b->errors[k] = share * b->noises[k];
    }
    b->errors[b->kept] = b->noises[b->kept];
    return gs_norm(b->errors, b->kept + 1);
}

/* R's columns have the lengths and angles of the design's. */
static gs_status decide_by_qr(const contest *c, gs_arena *arena, gs_call *call) {
    size_t side = c->side;
    double *r = gs_arena_doubles(arena, side * side);
    basis b = {side,
               0,
               gs_arena_doubles(arena, (side + 1) * side),
               gs_arena_doubles(arena, (side + 1) * side),
               gs_arena_doubles(arena, side + 1),
               gs_arena_doubles(arena, side + 1),
               gs_arena_doubles(arena, side + 1),
               gs_arena_take(arena, side, sizeof(size_t))};
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = gs_information_at(GS_GEOMETRY, NULL);
    GS_TRY(gs_glm_triangle(c->model, &query, r, call));
    gs_transpose(r, side);
    for (size_t i = 0; i < c->count; i++) {
        candidate column = c->candidates[i];
        double *vector = b.q + b.kept * side;
        for (size_t j = 0; j < side; j++)
            vector[j] = column.level * r[j] + (column.stored ? r[column.stored * side + j] : 0);
        double length = gs_norm(column.stored ? r + column.stored * side : vector, side);
        b.noises[b.kept] = natural_noise * gs_norm(vector, side) +
                           (column.stored ? stored_noise[c->model->design.storage] * length : 0);
        double remainder = orthogonalise(&b), noise = combined_noise(&b);
        *column.aliased = b.kept == side || !(remainder > fmax(min_remainder * length, noise));
        GS_TRY(gs_poll(call));
        if (*column.aliased) {
            add_witness(c, i, i, 1);
            for (size_t k = 0; k < b.kept; k++)
                add_witness(c, i, b.candidates[k], -b.shares[k]);
            continue;
        }
        for (size_t j = 0; j < side; j++)
            vector[j] /= remainder;
        b.t[b.kept * side + b.kept] = remainder;
        b.candidates[b.kept++] = i;
    }
    return GS_OK;
}

gs_status gs_glm_find_aliases(const gs_glm *model, const double *geometry, const bool *ignored,
                              bool has_constant, bool *aliased, double *witness, gs_call *call) {
    size_t block = gs_glm_block_size(model);
    gs_arena arena = {0};
    contest c = {model, model->design.columns + 1, 0,
                 gs_arena_take(&arena, block + 1, sizeof(candidate)), witness};
    GS_TRY(gs_arena_check(&arena, call));
    bool unused, is_clear = false;
    if (has_constant)
        c.candidates[c.count++] = (candidate){0, 1, &unused, 0, 1};
    for (size_t i = 0; i < block; i++) {
        candidate column = {0, 1, &aliased[i], 1 + i - model->intercept, 1};
        if (i >= model->intercept) {
            const gs_scaling *scaling = &model->scaling[i - model->intercept];
            column.stored = gs_is_constant(scaling) ? 0 : 1 + i - model->intercept;
            column.level = scaling->centre / scaling->scale;
            column.scale = scaling->scale;
        }
        aliased[i] = false;
        if (!ignored || !ignored[i])
            c.candidates[c.count++] = column;
    }
    gs_status status = gs_glm_is_clear(model, geometry, ignored, &is_clear, call);
    if (status == GS_OK && is_clear)
        decide_constants(&c);
    else if (status == GS_OK)
        status = decide_by_qr(&c, &arena, call);
    gs_arena_free(&arena);
    return status;
}
