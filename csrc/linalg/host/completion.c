/* For each dropped column, V has a row v for which X v is that column's residual on the kept ones.
 * V comes from H, and is corrected by its products with the rows. V H V' is then the Schur
 * complement of the kept columns, and its Cholesky factor completes L. */
#include "linalg/host/completion.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

enum { MAX_ROUNDS = 4 };

typedef struct {
    gs_factorisation *f;
    const gs_gram_source *source;
    size_t n, count;
    size_t *columns;    /* the dropped ones */
    double *transposed; /* from gs_root_transpose */
    /* A row for each dropped column. */
    double *v, *products;
    double *explained;   /* its row of L, in the kept columns */
    double *corrections; /* U'H v */
    double *schur, *min_pivots;
} completion;

double gs_uncancelled_norm(const gs_factorisation *f, const double *vector) {
    double sum = 0;
    for (size_t j = 0; j < f->root.split.size; j++)
        sum += vector[j] * vector[j] * f->diagonal[j];
    return sqrt(sum);
}

/* The squared norm below which X v could be rounding error. `square` is v'H v. */
static double noise_level(const completion *c, const double *v, double square,
                          const double *correction) {
    const gs_gram_source *source = c->source;
    double arithmetic = 2 * source->epsilon * gs_uncancelled_norm(c->f, v), storage = 0;
    for (size_t j = 0; source->noises && j < c->n; j++)
        storage += (v[j] * source->noises[j]) * (v[j] * source->noises[j]);
    return fmax(storage, arithmetic * (arithmetic + sqrt(fmax(square, 0)))) +
           0.01 * gs_dot(correction, correction, c->n);
}

/* Subtracts U z from each row of V, for the same row z of `whitened`. */
static gs_status subtract(const completion *c, const double *whitened, gs_call *call) {
    GS_TRY(gs_root_multiply(&c->f->root, c->count, whitened, c->products, call));
    gs_add_multiple(c->v, -1, c->products, c->count * c->n);
    return GS_OK;
}

static gs_status find_residuals(const completion *c, gs_call *call) {
    for (size_t s = 0, n = c->n; s < c->count; s++) {
        size_t j = c->f->root.split.order[c->columns[s]];
        memcpy(c->products + s * n, c->source->matrix + j * n, n * sizeof(double));
        c->v[s * n + j] = 1;
    }
    GS_TRY(gs_root_multiply_transposed(&c->f->root, c->transposed, c->count, c->products,
                                       c->explained, call));
    return subtract(c, c->explained, call);
}

/* Tests an irregular combination of the residuals. If that is 0, so is each of them, and one
 * product has served for all. */
static gs_status test_all(const completion *c, bool *are_null, gs_call *call) {
    size_t n = c->n;
    double *v = memset(c->products + n, 0, n * sizeof *v);
    for (size_t s = 0; s < c->count; s++)
        gs_add_multiple(v, (2 + sin((double)s)) / gs_uncancelled_norm(c->f, c->v + s * n),
                        c->v + s * n, n);
    GS_TRY(c->source->multiply(c->source->context, v, c->products, call));
    GS_TRY(gs_root_multiply_transposed(&c->f->root, c->transposed, 1, c->products, c->corrections,
                                       call));
    double square = gs_dot(v, c->products, n);
    *are_null = square - gs_dot(c->corrections, c->corrections, n) <=
                noise_level(c, v, square, c->corrections);
    return GS_OK;
}

static gs_status factor_schur_complement(const completion *c, gs_call *call) {
    size_t n = c->n, r = c->count;
    for (size_t s = 0; s < r; s++)
        GS_TRY(c->source->multiply(c->source->context, c->v + s * n, c->products + s * n, call));
    GS_TRY(gs_root_multiply_transposed(&c->f->root, c->transposed, r, c->products, c->corrections,
                                       call));
    gs_host_rows v = {c->v, r, n}, products = {c->products, r, n}, e = {c->corrections, r, n};
    GS_TRY(gs_add_large_product((gs_host_product){v, products, n, 1, c->schur, r, false, NULL, 0},
                                call));
    for (size_t s = 0; s < r; s++)
        c->min_pivots[s] =
            noise_level(c, c->v + s * n, c->schur[s * r + s], c->corrections + s * n);
    GS_TRY(gs_add_large_product((gs_host_product){e, e, n, -1, c->schur, r, true, NULL, 0}, call));
    gs_add_multiple(c->explained, 1, c->corrections, r * n);
    GS_TRY(subtract(c, c->corrections, call));
    return gs_cholesky_above(c->schur, r, c->min_pivots, call);
}

/* Makes row s of V orthogonal to the earlier ones. Unless it is then null, it becomes a column of
 * U. */
static void restore_column(const completion *c, size_t s) {
    gs_factorisation *f = c->f;
    size_t n = c->n, k = f->root.split.dense_count, column = c->columns[s];
    const double *factors = c->schur + s * c->count, *explained = c->explained + s * n;
    double *v = c->v + s * n, *row = memcpy(f->lower + column * k, explained, k * sizeof *row);
    memcpy(f->lower + k * k + column * (n - k), explained + k, (n - k) * sizeof *row);
    for (size_t t = 0; t <= s; t++)
        row[c->columns[t]] = factors[t];
    for (size_t t = 0; t < s; t++)
        if (factors[t] != 0)
            gs_add_multiple(v, -factors[t], c->v + t * n, n);
    for (size_t j = 0; factors[s] > 0 && j < n; j++)
        f->root.rows[j * k + column] = v[j] /= factors[s];
}

/* Keeps the rows of the columns that are still dropped. */
static void keep_dropped(completion *c) {
    size_t n = c->n, k = c->f->root.split.dense_count, count = 0;
    for (size_t s = 0; s < c->count; s++) {
        if (!gs_is_dropped(c->schur, c->count, s))
            continue;
        memmove(c->v + count * n, c->v + s * n, n * sizeof(double));
        memmove(c->explained + count * n, c->explained + s * n, n * sizeof(double));
        memcpy(c->explained + count * n, c->f->lower + c->columns[s] * k, k * sizeof(double));
        c->columns[count++] = c->columns[s];
    }
    c->count = count;
}

static gs_status run_round(completion *c, gs_call *call) {
    bool are_null = false;
    memset(c->schur, 0, c->count * c->count * sizeof(double));
    if (c->count > 2)
        GS_TRY(test_all(c, &are_null, call));
    if (!are_null)
        GS_TRY(factor_schur_complement(c, call));
    for (size_t s = 0; s < c->count; s++) {
        restore_column(c, s);
        GS_TRY(gs_poll(call));
    }
    keep_dropped(c);
    return GS_OK;
}

/* Gives a dropped column a pivot the size of the rounding error, as QR would. */
static void restore_with_noise(const completion *c, size_t s) {
    gs_factorisation *f = c->f;
    size_t k = f->root.split.dense_count, column = c->columns[s];
    const double *v = c->v + s * c->n;
    double pivot = c->source->epsilon * gs_uncancelled_norm(f, v);
    f->lower[column * k + column] = pivot;
    for (size_t j = 0; j < c->n; j++)
        f->root.rows[j * k + column] = v[j] / pivot;
}

/* A residual on the restored columns is found by subtracting squares again. If that leaves too few
 * digits, the next round measures it from the rows. */
static gs_status complete(completion *c, bool restores_all, gs_arena *arena, gs_call *call) {
    size_t n = c->n, r = c->count;
    c->transposed = gs_arena_alloc_raw(arena, n * c->f->root.split.dense_count, sizeof(double));
    c->products = gs_arena_doubles(arena, r * n);
    c->explained = gs_arena_doubles(arena, r * n);
    c->corrections = gs_arena_doubles(arena, r * n);
    c->schur = gs_arena_doubles(arena, r * r);
    c->min_pivots = gs_arena_doubles(arena, r);
    GS_TRY(gs_arena_check(arena, call));
    c->f->is_triangular = false;
    for (size_t round = 0, before = r + 1; round < MAX_ROUNDS && c->count > 0 && c->count < before;
         round++) {
        before = c->count;
        gs_root_transpose(&c->f->root, c->transposed);
        if (round == 0)
            GS_TRY(find_residuals(c, call));
        GS_TRY(run_round(c, call));
    }
    for (size_t s = 0; restores_all && s < c->count; s++)
        restore_with_noise(c, s);
    gs_measure_columns(c->f);
    return GS_OK;
}

gs_status gs_complete(gs_factorisation *f, const gs_gram_source *source, gs_null_basis *null,
                      gs_arena *arena, gs_call *call) {
    const gs_row_split *split = &f->root.split;
    completion c = {f, source, split->size,
                    .columns = gs_arena_alloc(arena, split->dense_count, sizeof(size_t))};
    GS_TRY(gs_arena_check(arena, call));
    for (size_t column = 0; column < split->dense_count; column++)
        if (gs_pivot(f, column) == 0 && f->diagonal[split->order[column]] > 0)
            c.columns[c.count++] = column;
    c.v = gs_arena_doubles(arena, c.count * c.n);
    GS_TRY(gs_arena_check(arena, call));
    gs_arena temporaries = {0};
    gs_status status = c.count ? complete(&c, !null, &temporaries, call) : GS_OK;
    if (null)
        *null = (gs_null_basis){c.count, c.v};
    gs_arena_free(&temporaries);
    return status;
}

gs_status gs_refine_null_vector(const gs_factorisation *f, const gs_gram_source *source,
                                double *vector, gs_call *call) {
    size_t n = f->root.split.size;
    gs_arena arena = {0};
    double *product = gs_arena_doubles(&arena, n);
    GS_TRY(gs_arena_check(&arena, call));
    gs_status status = source->multiply(source->context, vector, product, call);
    if (status == GS_OK) {
        gs_factorisation_solve(f, product);
        gs_add_multiple(vector, -1, product, n);
    }
    gs_arena_free(&arena);
    return status;
}
