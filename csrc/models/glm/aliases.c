/* Finds aliased columns: from X'X if it is well conditioned, and otherwise by Gram-Schmidt on the R
 * factor of X, or from its null space if that factor would take too long. */
#include "models/glm/aliases.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/null_space.h"

/* A column is aliased if its residual on the earlier columns is less than this fraction of its
 * centred length. The R language's tolerance of 1e-7 would drop a column of NIST's Filip problem,
 * which has full rank. */
static const double min_remainder = 1e-11;

/* A column is also aliased if that residual could be just rounding error in the columns involved,
 * as when it is a small difference of large columns. These are the relative errors of a stored
 * column, and of the user's float64 values. */
static const double stored_noise[] = {
    [GS_FLOAT16] = 1e-3, [GS_FLOAT32] = 2 * FLT_EPSILON, [GS_FLOAT64] = 1e-13};
static const double input_noise = 2 * DBL_EPSILON;

double gs_column_noise(gs_dtype storage, double centred_length, double length) {
    return input_noise * length + stored_noise[storage] * centred_length;
}

bool gs_is_explained(double remainder, double centred_length, double noise) {
    return !(remainder > fmax(min_remainder * centred_length, noise));
}

/* The null vector is a weighted sum of the linear relations that define the aliased columns. The
 * weights are irregular, so that the violations of several relations do not cancel. */
double gs_null_vector_weight(const gs_glm_design *design, size_t column) {
    double margin = gs_glm_is_single(design) ? 0.03 : 1e-6;
    return (2 + sin((double)column)) / margin;
}

gs_status gs_glm_unweighted_gram(const gs_glm *model, bool uses_subsample, double *gram,
                                 gs_call *call) {
    gs_query query = gs_information_at(GS_GRAM, NULL);
    query.uses_subsample = uses_subsample;
    return gs_glm_ask(model, &query, gram, call);
}

/* A column to be tested, divided by its scale. It equals a stored column plus `constant_part` times
 * a column of ones. */
typedef struct {
    size_t stored_column; /* counted from 1, or 0 if the column is constant */
    double constant_part;
    bool *aliased;
    size_t position; /* in the null vector */
    double scale;
} candidate;

typedef struct {
    const gs_glm *model;
    size_t dim, count;
    candidate *candidates;
    double *null_vector;
} alias_search;

static double relation_weight(const alias_search *c, size_t aliased) {
    return gs_null_vector_weight(&c->model->design, aliased);
}

static void add_to_null_vector(const alias_search *c, size_t contributor, double coefficient) {
    if (c->null_vector)
        c->null_vector[c->candidates[contributor].position] +=
            coefficient / c->candidates[contributor].scale;
}

/* A well-conditioned X'X shows that the non-constant columns are independent of each other and of
 * the constant. Without a QR to follow, a column is in doubt only if Cholesky's method drops it. */
static gs_status test_gram(const gs_glm *model, const double *gram, const bool *ignored,
                           gs_factorisation *f, bool *has_full_rank, gs_arena *arena,
                           gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t left_out_count = 0;
    bool *is_left_out = gs_arena_alloc(arena, design->columns + 1, sizeof *is_left_out);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < design->columns; j++)
        left_out_count += is_left_out[1 + j] =
            gs_is_constant(&model->scaling[j]) || (ignored && ignored[model->intercept + j]);
    bool avoids_qr = gs_glm_avoids_qr(model);
    gs_pivot_rules rules = {.max_amplification = avoids_qr ? gs_glm_max_amplification(design) : 0,
                            .is_left_out = is_left_out};
    GS_TRY(gs_factorise(f, gram, rules, call));
    *has_full_rank = f->dropped_count == left_out_count &&
                     (avoids_qr || gs_glm_trusts_cholesky(design, gs_kept_amplification(f)));
    return GS_OK;
}

gs_status gs_glm_test_full_rank(const gs_glm *model, const double *gram, const bool *ignored,
                                bool *has_full_rank, gs_call *call) {
    gs_arena arena = {0};
    gs_factorisation f = gs_factorisation_alloc(&arena, model->design.columns + 1);
    gs_status status = test_gram(model, gram, ignored, &f, has_full_rank, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* Every constant column is aliased but the first that is not 0. This returns that one, or the count
 * of candidates if there is none. */
static size_t decide_constants(const alias_search *c) {
    size_t constant = c->count;
    for (size_t i = 0; i < c->count; i++) {
        candidate column = c->candidates[i];
        bool is_nonzero_constant = !column.stored_column && column.constant_part != 0;
        constant = is_nonzero_constant ? gs_min(constant, i) : constant;
        if (column.stored_column || constant == i)
            continue;
        *column.aliased = true;
        add_to_null_vector(c, i, relation_weight(c, i));
        if (column.constant_part != 0)
            add_to_null_vector(c, constant,
                               -relation_weight(c, i) * column.constant_part /
                                   c->candidates[constant].constant_part);
    }
    return constant;
}

/* The norm of a stored column's error. A term's columns are never stored in half precision. */
static double column_noise(const alias_search *c, candidate column, double length, double rows) {
    const gs_glm_design *design = &c->model->design;
    bool is_rounded = c->model->scaling[column.stored_column - 1].rounding > 0;
    double noise = gs_column_noise(is_rounded ? design->storage : design->compute, length,
                                   length + fabs(column.constant_part) * sqrt(rows));
    return fmax(min_remainder * length, noise);
}

static gs_status decide_by_null_space(const alias_search *c, const double *gram,
                                      gs_factorisation *f, gs_arena *arena, gs_call *call) {
    size_t dim = c->dim, *order = gs_arena_alloc(arena, dim, sizeof *order);
    double *noises = gs_arena_doubles(arena, dim), *parts = gs_arena_doubles(arena, dim);
    double *weights = gs_arena_doubles(arena, dim), *combination = gs_arena_doubles(arena, dim);
    bool *is_aliased = gs_arena_alloc(arena, dim, sizeof *is_aliased);
    GS_TRY(gs_arena_check(arena, call));
    size_t constant = decide_constants(c), count = 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t j = c->candidates[i].stored_column;
        if (!j && i != constant)
            continue;
        order[count++] = j;
        parts[j] = c->candidates[i].constant_part;
        weights[j] = relation_weight(c, i) * (j ? 1 : parts[0]);
        noises[j] = j ? column_noise(c, c->candidates[i], sqrt(gram[j * dim + j]), gram[0]) : 0;
    }
    bool has_constant = constant < c->count;
    gs_relation_search search = {gram,
                                 noises,
                                 parts,
                                 order,
                                 count + !has_constant,
                                 has_constant,
                                 is_aliased,
                                 c->null_vector ? combination : NULL,
                                 weights};
    GS_TRY(gs_find_relations(c->model, &search, f, call));
    for (size_t i = 0; i < c->count; i++) {
        size_t j = c->candidates[i].stored_column;
        if (j || i == constant) {
            *c->candidates[i].aliased = is_aliased[j];
            add_to_null_vector(c, i, j ? combination[j] : combination[0] / parts[0]);
        }
    }
    return GS_OK;
}

/* The columns kept so far, factored as Q T, with Q orthonormal and T triangular. Each column of Q
 * and T is stored as a row. */
typedef struct {
    size_t dim, rank;
    double *q, *t;
    double *noises; /* the norm of each kept column's rounding error */
    /* Each kept column's coefficient in the latest vector, and the error that it contributes. */
    double *coefficients, *errors;
    size_t *candidates;
} basis;

/* Applies Gram-Schmidt, twice, to the vector in Q's next row. Returns the norm of the residual. */
static double orthogonalise(const basis *b) {
    double *vector = b->q + b->rank * b->dim, *t = b->t + b->rank * b->dim;
    memset(t, 0, b->dim * sizeof *t);
    for (int pass = 0; pass < 2; pass++)
        for (size_t k = 0; k < b->rank; k++) {
            double coefficient = gs_dot(b->q + k * b->dim, vector, b->dim);
            t[k] += coefficient;
            for (size_t i = 0; i < b->dim; i++)
                vector[i] -= coefficient * b->q[k * b->dim + i];
        }
    return gs_norm(vector, b->dim);
}

/* The norm of the rounding errors in the linear combination that was just subtracted. */
static double combined_noise(const basis *b) {
    memcpy(b->coefficients, b->t + b->rank * b->dim, b->rank * sizeof(double));
    for (size_t k = b->rank; k-- > 0;) {
        const double *t = b->t + k * b->dim;
        double coefficient = b->coefficients[k] / t[k];
        for (size_t i = 0; i < k; i++)
            b->coefficients[i] -= coefficient * t[i];
        b->coefficients[k] = coefficient;
        b->errors[k] = coefficient * b->noises[k];
    }
    b->errors[b->rank] = b->noises[b->rank];
    return gs_norm(b->errors, b->rank + 1);
}

/* The columns of the R factor have the same lengths and angles as those of X, so they stand in for
 * the columns of X. */
static gs_status decide_by_qr(const alias_search *c, gs_arena *arena, gs_call *call) {
    size_t dim = c->dim;
    double *r = gs_arena_doubles(arena, dim * dim);
    basis b = {dim,
               0,
               gs_arena_doubles(arena, (dim + 1) * dim),
               gs_arena_doubles(arena, (dim + 1) * dim),
               gs_arena_doubles(arena, dim + 1),
               gs_arena_doubles(arena, dim + 1),
               gs_arena_doubles(arena, dim + 1),
               gs_arena_alloc(arena, dim, sizeof(size_t))};
    GS_TRY(gs_arena_check(arena, call));
    gs_query query = gs_information_at(GS_GRAM, NULL);
    GS_TRY(gs_glm_r_factor(c->model, &query, r, call));
    gs_transpose(r, dim);
    for (size_t i = 0; i < c->count; i++) {
        candidate column = c->candidates[i];
        double *vector = b.q + b.rank * dim;
        for (size_t j = 0; j < dim; j++)
            vector[j] = column.constant_part * r[j] +
                        (column.stored_column ? r[column.stored_column * dim + j] : 0);
        double length =
            gs_norm(column.stored_column ? r + column.stored_column * dim : vector, dim);
        b.noises[b.rank] = gs_column_noise(c->model->design.storage,
                                           column.stored_column ? length : 0, gs_norm(vector, dim));
        double remainder = orthogonalise(&b), noise = combined_noise(&b);
        *column.aliased = b.rank == dim || gs_is_explained(remainder, length, noise);
        GS_TRY(gs_poll(call));
        if (*column.aliased) {
            add_to_null_vector(c, i, relation_weight(c, i));
            for (size_t k = 0; k < b.rank; k++)
                add_to_null_vector(c, b.candidates[k], -relation_weight(c, i) * b.coefficients[k]);
            continue;
        }
        for (size_t j = 0; j < dim; j++)
            vector[j] /= remainder;
        b.t[b.rank * dim + b.rank] = remainder;
        b.candidates[b.rank++] = i;
    }
    return GS_OK;
}

gs_status gs_glm_find_aliases(const gs_glm *model, const double *gram, const bool *ignored,
                              bool has_constant, bool *aliased, double *null_vector,
                              gs_factorisation *f, gs_call *call) {
    size_t block_size = gs_glm_coef_block_size(model);
    gs_arena arena = {0};
    alias_search c = {model, model->design.columns + 1, 0,
                      gs_arena_alloc(&arena, block_size + 1, sizeof(candidate)), null_vector};
    GS_TRY(gs_arena_check(&arena, call));
    bool unused, has_full_rank = false;
    if (has_constant)
        c.candidates[c.count++] = (candidate){0, 1, &unused, 0, 1};
    for (size_t i = 0; i < block_size; i++) {
        candidate column = {0, 1, &aliased[i], 1 + i - model->intercept, 1};
        if (i >= model->intercept) {
            const gs_scaling *scaling = &model->scaling[i - model->intercept];
            column.stored_column = gs_is_constant(scaling) ? 0 : 1 + i - model->intercept;
            column.constant_part = scaling->centre / scaling->scale;
            column.scale = scaling->scale;
        }
        aliased[i] = false;
        if (!ignored || !ignored[i])
            c.candidates[c.count++] = column;
    }
    gs_status status = test_gram(model, gram, ignored, f, &has_full_rank, &arena, call);
    if (status == GS_OK && has_full_rank)
        decide_constants(&c);
    else if (status == GS_OK)
        status = gs_glm_avoids_qr(model) ? decide_by_null_space(&c, gram, f, &arena, call)
                                         : decide_by_qr(&c, &arena, call);
    gs_arena_free(&arena);
    return status;
}
