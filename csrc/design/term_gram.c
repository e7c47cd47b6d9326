/* Assembles X'WX one term at a time, by applying the contrasts to the products of the levels. */
#include "design/term_gram.h"

#include <string.h>

#include "backend/cpu/threads.h"
#include "design/term_sums.h"

/* A task's columns are also written as a strip of the other triangle, a few cache lines wide. */
enum { TASK_COLUMNS = 32 };

typedef struct {
    const gs_terms *terms;
    size_t t;
    const double *dense_sums; /* Z'W[1 D], for the dense columns D */
    const double *cross;      /* the result of gs_cross_term */
    double *scratch;          /* a row of each of those, for each worker */
    double *matrix;
    size_t step;
} assembly;

static size_t scratch_size(const gs_terms *terms) {
    return gs_round_up(terms->dense_count + 1 + terms->levels + 1, 8);
}

static void set_both(const assembly *a, size_t i, size_t j, double entry) {
    a->matrix[i * a->step + j] = a->matrix[j * a->step + i] = entry;
}

/* Combines the rows of a column's levels, which are `width` long and numbered from `first_level`.
 */
static void combine_rows(const gs_terms *terms, size_t column, const double *rows,
                         size_t first_level, size_t width, double *combined) {
    const gs_contrasts *c = &terms->by_column;
    memset(combined, 0, width * sizeof *combined);
    for (size_t k = c->starts[column]; terms->shifts[column] == 0 && k < c->starts[column + 1];
         k++) {
        const double *row = rows + (c->indices[k] - first_level) * width;
        for (size_t i = 0; i < width; i++)
            combined[i] += c->weights[k] * row[i];
    }
}

/* A factor's own block is C' D C, for its contrasts C and the diagonal D of Z'WZ. */
static void write_own_row(const assembly *a, size_t column) {
    const gs_terms *terms = a->terms;
    const gs_term *term = &terms->terms[a->t];
    const gs_contrasts *down = &terms->by_column, *across = &terms->by_level;
    size_t width = gs_cross_width(terms, a->t);
    double *row = a->matrix + (1 + column) * a->step + 1;
    for (size_t j = 0; j < term->column_count; j++)
        row[term->columns[j]] = 0;
    for (size_t k = down->starts[column];
         terms->shifts[column] == 0 && k < down->starts[column + 1]; k++) {
        size_t level = down->indices[k];
        double diagonal = a->cross[(level - term->first_level + 1) * width - 1];
        for (size_t e = across->starts[level]; e < across->starts[level + 1]; e++)
            if (terms->shifts[across->indices[e]] == 0)
                row[across->indices[e]] += down->weights[k] * across->weights[e] * diagonal;
    }
}

static void write_column(void *context, size_t j, size_t worker) {
    const assembly *a = context;
    const gs_terms *terms = a->terms;
    const gs_term *term = &terms->terms[a->t];
    size_t column = term->columns[j], dim = terms->dense_count + 1;
    double *by_dense = a->scratch + worker * scratch_size(terms), *by_level = by_dense + dim;
    combine_rows(terms, column, a->dense_sums, 0, dim, by_dense);
    for (size_t i = 0; i < dim; i++)
        set_both(a, 1 + column, i ? 1 + terms->dense_columns[i - 1] : 0, by_dense[i]);

    combine_rows(terms, column, a->cross, term->first_level, gs_cross_width(terms, a->t), by_level);
    bool is_sparse = a->t == terms->factor_count;
    for (const gs_term *other = terms->terms; other < term + is_sparse; other++)
        for (size_t i = 0; i < (other == term ? j + 1 : other->column_count); i++)
            set_both(a, 1 + column, 1 + other->columns[i],
                     gs_column_sum(terms, by_level, 1, other->columns[i]));
    if (!is_sparse)
        write_own_row(a, column);
}

static gs_status add_terms(const gs_stored_terms *z, const gs_tiled_matrix *dense,
                           const gs_buffer *weights, assembly *a, gs_arena *arena, gs_call *call) {
    const gs_terms *terms = z->terms;
    size_t dim = terms->dense_count + 1, cross_size = 0;
    for (size_t t = 0; t < terms->count; t++)
        cross_size = gs_max(cross_size, terms->terms[t].level_count * gs_cross_width(terms, t));
    double *dense_sums = gs_arena_alloc_raw(arena, terms->levels * dim, sizeof(double));
    double *cross = gs_arena_alloc_raw(arena, cross_size, sizeof(double));
    a->scratch = gs_arena_alloc_raw(arena, gs_thread_count() * scratch_size(terms), sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    a->dense_sums = dense_sums;
    a->cross = cross;

    GS_TRY(gs_sum_by_level(z, &(gs_weighted_columns){*dense, *weights, 0, dim, false}, dense_sums,
                           call));
    for (a->t = 0; a->t < terms->count; a->t++) {
        GS_TRY(gs_cross_term(z, a->t, weights, cross, call));
        GS_TRY(gs_parallel_steps(terms->terms[a->t].column_count, TASK_COLUMNS, write_column, a,
                                 call));
    }
    return GS_OK;
}

gs_status gs_term_gram(const gs_stored_terms *z, const gs_tiled_matrix *dense,
                       const gs_buffer *weights, const double *dense_gram, double *matrix,
                       size_t step, gs_call *call) {
    const gs_terms *terms = z->terms;
    size_t dim = terms->dense_count + 1;
    for (size_t i = 0; i < dim; i++) {
        double *row = matrix + (i ? 1 + terms->dense_columns[i - 1] : 0) * step;
        row[0] = dense_gram[i * dim];
        for (size_t j = 1; j < dim; j++)
            row[1 + terms->dense_columns[j - 1]] = dense_gram[i * dim + j];
    }
    gs_arena arena = {0};
    gs_status status =
        add_terms(z, dense, weights, &(assembly){.terms = terms, .matrix = matrix, .step = step},
                  &arena, call);
    gs_arena_free(&arena);
    return status;
}
