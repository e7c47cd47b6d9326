/* Works in rounds. Each absorbs the effects, computes X'WX, and orthogonalises the columns through
 * that matrix. Most models need one round, and no change of basis.
 *
 * X'WX cannot resolve a residual far shorter than its column. Such a column is replaced by its
 * residual, which the next round then measures directly. So aliases are found as accurately as by
 * a QR factorisation. */
#include "models/glm/absorb/columns.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/aliases.h"

enum { MAX_ROUNDS = 12 };

/* A column that has lost more than this factor of its squared length is absorbed again, since the
 * solver's goal was a share of its former length. */
static const double max_shrinkage = 1e4;

typedef enum { UNRESOLVED, ORTHONORMAL, JUST_ALIASED } column_state;

typedef struct {
    const gs_glm *model;
    const gs_sorted_rows *rows;
    gs_working_columns *columns;
    size_t slopes, width;
    const bool *is_dropped;
    double *lengths, *noises; /* of the stored columns */
    double *squares;          /* estimates of the working columns' squared lengths */
    /* This round's results. Each row of `changes` combines the working columns into a new one, and
     * the same row of `next_basis` has that in terms of the stored columns. */
    double *changes, *next_basis, *products;
    column_state *states;
    bool needs_change;
} preparation;

double gs_sorted_epsilon(const gs_sorted_rows *rows) {
    return rows->store.dtype == GS_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
}

double gs_tightest_share(const gs_sorted_rows *rows) {
    return pow(gs_sorted_epsilon(rows), rows->store.dtype == GS_FLOAT32 ? 2 : 1.5);
}

static void measure_stored_columns(preparation *p) {
    double root_weight = sqrt(p->columns->total_weight);
    for (size_t j = 0; j < p->slopes; j++) {
        const gs_scaling *column = &p->model->scaling[j];
        double length = root_weight * sqrt(gs_stored_mean_square(column));
        double full_length = length + root_weight * fabs(column->centre / column->scale);
        p->lengths[j] = length;
        p->noises[j] = fmax(gs_column_noise(p->model->design.storage, length, full_length),
                            8 * gs_sorted_epsilon(p->rows) * length);
        p->squares[j] = length * length;
    }
    for (size_t j = 0; j < p->width; j++)
        p->columns->basis[j * p->width + j] = 1;
}

static void subtract_row(const preparation *p, size_t j, double factor, size_t k) {
    for (size_t i = 0; i <= k; i++) {
        p->changes[j * p->width + i] -= factor * p->changes[k * p->width + i];
        p->next_basis[j * p->width + i] -= factor * p->next_basis[k * p->width + i];
    }
}

/* Sets `products` to X'WX times row j of `changes`. */
static void multiply_gram(const preparation *p, size_t j) {
    for (size_t i = 0; i <= j; i++)
        p->products[i] = gs_dot(p->columns->gram + i * p->width, p->changes + j * p->width, j + 1);
}

/* Whether new column j is negligible, if its length is `remainder`. */
static bool is_explained(const preparation *p, size_t j, double remainder) {
    const double *combination = p->next_basis + j * p->width;
    for (size_t k = 0; k <= j; k++)
        p->products[k] = combination[k] * p->noises[k];
    return gs_is_explained(remainder, fabs(combination[j]) * p->lengths[j],
                           gs_norm(p->products, j + 1));
}

static gs_status mark_aliased(preparation *p, size_t j, gs_call *call) {
    gs_working_columns *c = p->columns;
    const double *combination = p->next_basis + j * p->width;
    double weight = gs_null_vector_weight(&p->model->design, j) / combination[j];
    c->is_aliased[j] = p->needs_change = true;
    p->states[j] = JUST_ALIASED;
    for (size_t k = 0; k <= j; k++)
        c->null_slopes[k] += weight * combination[k];
    return gs_add_table_product(&c->means, j + 1, p->changes + j * p->width, -weight,
                                c->null_effects, call);
}

/* Removes from new column j any stored column that has just proved aliased, and then its
 * projections on the earlier columns. Returns the squared length that is left, and in `magnitude`
 * that of the terms which cancelled to leave it. */
static double orthogonalise(const preparation *p, size_t j, double *magnitude) {
    size_t width = p->width;
    double *change = p->changes + j * width, *combination = p->next_basis + j * width;
    for (size_t k = j; k-- > 0;)
        if (p->states[k] == JUST_ALIASED) {
            subtract_row(p, j, combination[k] / p->next_basis[k * width + k], k);
            combination[k] = 0;
        }
    multiply_gram(p, j);
    for (size_t k = 0; k < j; k++)
        if (p->states[k] == ORTHONORMAL)
            subtract_row(p, j, gs_dot(p->changes + k * width, p->products, k + 1), k);
    multiply_gram(p, j);
    *magnitude = 0;
    for (size_t k = 0; k <= j; k++)
        *magnitude += change[k] * change[k] * p->columns->gram[k * width + k];
    return gs_dot(change, p->products, j + 1);
}

static gs_status decide_column(preparation *p, size_t j, gs_call *call) {
    gs_working_columns *c = p->columns;
    if (p->is_dropped && p->is_dropped[j]) {
        c->is_aliased[j] = p->needs_change = true;
        return GS_OK;
    }
    size_t width = p->width;
    double own_square = c->gram[j * width + j], epsilon = gs_sorted_epsilon(p->rows), magnitude;
    bool is_unchanged = c->basis[j * width + j] == 1 && gs_norm(c->basis + j * width, j) == 0;
    if (is_unchanged)
        c->within_lengths[j] = sqrt(own_square);
    if (is_explained(p, j, sqrt(own_square))) {
        c->is_absorbed[j] = is_unchanged;
        return mark_aliased(p, j, call);
    }
    double square = orthogonalise(p, j, &magnitude), resolution = pow(epsilon, 0.65) * magnitude;
    if (is_explained(p, j, sqrt(fmax(square, resolution))))
        return mark_aliased(p, j, call);
    p->needs_change |= !(square > pow(epsilon, 0.2) * magnitude);
    p->squares[j] = fmax(square, resolution);
    if (square > resolution) {
        p->states[j] = ORTHONORMAL;
        for (size_t k = 0; k <= j; k++) {
            p->changes[j * width + k] /= sqrt(square);
            p->next_basis[j * width + k] /= sqrt(square);
        }
    }
    return gs_poll(call);
}

static gs_status decide_columns(preparation *p, gs_call *call) {
    size_t width = p->width;
    p->needs_change = false;
    memcpy(p->next_basis, p->columns->basis, width * width * sizeof(double));
    memset(p->changes, 0, width * width * sizeof(double));
    for (size_t j = 0; j < width; j++) {
        p->changes[j * width + j] = 1;
        p->states[j] = UNRESOLVED;
        if (j < p->slopes && !p->columns->is_aliased[j])
            GS_TRY(decide_column(p, j, call));
    }
    return GS_OK;
}

static gs_status change_basis(preparation *p, gs_call *call) {
    gs_working_columns *c = p->columns;
    size_t width = p->width;
    for (size_t j = 0; j < p->slopes; j++) {
        p->squares[j] = p->states[j] == ORTHONORMAL ? 1 : p->squares[j];
        if (c->is_aliased[j]) {
            memset(p->changes + j * width, 0, width * sizeof(double));
            memset(p->next_basis + j * width, 0, width * sizeof(double));
        }
    }
    memcpy(c->basis, p->next_basis, width * width * sizeof(double));
    GS_TRY(gs_transform_rows(&p->rows->store, &p->rows->x, p->changes, call));
    return gs_transform_table(&c->means, p->changes, call);
}

static gs_status absorb(preparation *p, gs_level_solver *solver, gs_call *call) {
    double *goals = p->products;
    for (size_t j = 0; j < p->width; j++)
        goals[j] = gs_tightest_share(p->rows) * p->squares[j];
    GS_TRY(gs_demean(solver, &p->rows->x, goals, &p->columns->means, call));
    return gs_row_gram(&p->rows->store, &p->rows->x, &p->rows->weights, p->columns->gram, call);
}

/* One solve loses digits on weakly connected factors, and a second, of what is left, regains them.
 * It comes before any decision, as what is left of an absorbed column looks like a real one. */
static gs_status run_rounds(preparation *p, gs_level_solver *solver, gs_call *call) {
    for (size_t round = 0; round < MAX_ROUNDS; round++) {
        GS_TRY(absorb(p, solver, call));
        bool has_shrunk = false;
        for (size_t j = 0; j < p->slopes; j++) {
            double square = p->columns->gram[j * p->width + j];
            has_shrunk |= !p->columns->is_aliased[j] && square * max_shrinkage < p->squares[j];
            p->squares[j] = square;
        }
        if (has_shrunk || (round == 0 && gs_is_weakly_connected(solver)))
            GS_TRY(absorb(p, solver, call));
        GS_TRY(decide_columns(p, call));
        if (!p->needs_change)
            return GS_OK;
        GS_TRY(change_basis(p, call));
    }
    return GS_FAIL(call, GS_ERROR_LINALG,
                   "the columns are too nearly collinear to tell apart once the effects are "
                   "absorbed; drop some, or use dtype='double' on a device that has it");
}

gs_status gs_prepare_columns(gs_working_columns *columns, const gs_glm *model,
                             const gs_sorted_rows *rows, const bool *is_dropped,
                             gs_level_solver *solver, gs_arena *arena, gs_call *call) {
    gs_working_columns *c = columns;
    size_t width = rows->x.width, levels = rows->crossing.levels;
    *c = (gs_working_columns){0};
    preparation p = {model, rows, c, rows->slopes, width, .is_dropped = is_dropped};
    double **matrices[] = {&c->basis, &c->gram, &p.changes, &p.next_basis};
    double **vectors[] = {&c->within_lengths, &c->null_slopes, &p.lengths,
                          &p.noises,          &p.squares,      &p.products};
    for (size_t k = 0; k < GS_COUNT(matrices); k++)
        *matrices[k] = gs_arena_doubles(arena, width * width);
    for (size_t k = 0; k < GS_COUNT(vectors); k++)
        *vectors[k] = gs_arena_doubles(arena, width);
    c->is_aliased = gs_arena_alloc(arena, width, sizeof(bool));
    c->is_absorbed = gs_arena_alloc(arena, width, sizeof(bool));
    c->null_effects = gs_arena_doubles(arena, levels);
    p.states = gs_arena_alloc(arena, width, sizeof *p.states);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t level = 0; level < rows->crossing.major_levels; level++)
        c->total_weight += solver->weighting.diagonal[level];
    measure_stored_columns(&p);
    return run_rounds(&p, solver, call);
}
