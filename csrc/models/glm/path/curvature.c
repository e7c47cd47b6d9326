/* The diagonal, the working set's matrix, and the costs that choose between them. */
#include "models/glm/path/curvature.h"

#include <math.h>
#include <stdlib.h>

#include "models/glm/ask.h"
#include "models/glm/likelihood.h"

enum {
    /* Of a selection. Matrices of fewer columns would each need their own OpenCL program. */
    MIN_COLUMNS = 96,
    MATRIX_STEPS = 4,       /* that a penalty takes with a good matrix */
    DIAGONAL_STEPS = 50,    /* that it may well take without */
    DIAGONAL_LIFETIME = 32, /* at most, in steps */
    MAX_ENTRIES = 1 << 27,  /* of all the tracks' matrices, or of a chunk's selected columns */
    MAX_MATRIX_ORDER = 4096,
};

/* In multiplications within a matrix product on the host. */
typedef struct {
    double pass, step; /* for one track */
    double matrix;     /* infinite if it would take too much memory */
    size_t columns;    /* of the working set */
} costs;

static double column_pressure(const gs_track *t, size_t column) {
    double largest = 0;
    for (size_t k = 0; k < t->layout->classes; k++)
        largest =
            fmax(largest, gs_path_pressure(&t->search, gs_path_position(t->layout, column) + k));
    return largest;
}

/* What an entry of a large array on the host costs to allocate and fill. */
static const double entry_cost = 500;

/* The selected columns of terms are products of X with unit vectors (rows/selection.h). */
static double matrix_cost(const gs_track *t, size_t count, double row_cost, size_t track_count) {
    const gs_glm *model = t->layout->model;
    double order = (double)gs_path_position(t->layout, count), width = gs_glm_row_width(model);
    double selected = count < model->design.columns ? (double)count : 0;
    double unit_entries = model->has_terms ? selected * (double)model->design.columns : 0;
    if (order > MAX_MATRIX_ORDER || order * order * (double)track_count > MAX_ENTRIES ||
        selected * (double)model->chunks.rows > MAX_ENTRIES || unit_entries > MAX_ENTRIES)
        return INFINITY;
    double selecting = GS_PASS_COST * selected * (model->has_terms ? width / 2 : 1);
    width = selected > 0 ? order : width;
    return row_cost * (selecting + width * (width / 2 + 2 * GS_PASS_COST)) +
           entry_cost * (2 * order * order + unit_entries);
}

/* A GPU is far quicker than the host, if it has rows enough to fill it. A round trip to the shards
 * costs about as much as a pass over a million rows, and a pass shares its trip among the tracks.
 */
static costs find_costs(const gs_track *t, size_t track_count) {
    const double gpu_speed = 30, gpu_rows = 200, trip = 3e8;
    const gs_glm *model = t->layout->model;
    const gs_glm_design *design = &model->design;
    size_t screened = 0;
    for (size_t j = 0; j < design->columns; j++)
        screened += column_pressure(t, j) > t->search.screening;
    double row_cost = (double)design->rows;
    if (design->device->kind == GS_KIND_GPU)
        row_cost = gpu_rows + row_cost / gpu_speed;
    double order = (double)gs_path_position(t->layout, screened);
    double latency = model->shards.ask ? trip : 0;
    costs c = {.step = order * order * (order / 2 + entry_cost)};
    c.pass = GS_PASS_COST * row_cost * gs_glm_row_width(model) +
             2 * entry_cost * (double)t->layout->size + latency / (double)track_count;
    c.columns = gs_min(gs_max(screened + screened / 2, MIN_COLUMNS), design->columns);
    c.matrix = matrix_cost(t, c.columns, row_cost, track_count);
    double whole = matrix_cost(t, design->columns, row_cost, track_count);
    if (whole <= 2 * c.matrix) {
        c.columns = design->columns;
        c.matrix = whole;
    }
    c.matrix += latency;
    return c;
}

static gs_status start_query(const gs_track *t, gs_query *query, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &t->layout->model->design;
    double *standardized = gs_arena_doubles(arena, gs_glm_standardized_size(design));
    GS_TRY(gs_arena_check(arena, call));
    gs_path_standardize(t->layout, t->search.best.point, t->aux, standardized);
    *query = gs_information_at(gs_glm_is_concave(design) ? GS_OBSERVED : GS_EXPECTED, standardized);
    query->subsets = t->subset ? &t->subset : NULL;
    return GS_OK;
}

/* On the way to infinity, the curvature of a constant or a dummy vanishes. It is kept above a share
 * of one average row's, so that the parameter stops once its rows are negligible. Any other's is
 * only kept above 0. `noise` is the entry's rounding error. Returns the entry as it was set. */
static double set_diagonal(gs_track *t, size_t j, double entry, double noise) {
    const gs_path_layout *layout = t->layout;
    double range = 1, tolerance = fmin(t->search.options.tolerance, 1e-6);
    if (j >= layout->constants) {
        const gs_scaling *column =
            &layout->model->scaling[(j - layout->constants) / layout->classes];
        range = gs_has_two_values(column) ? column->half_radius / column->scale : 1e-40;
    }
    entry =
        fmax(entry, noise + layout->row_weight * (tolerance * range) * (tolerance * range) / 10);
    double *old = &t->search.diagonal[j];
    t->has_jumped |= *old > 0 && !(entry > *old / 2 && entry < 2 * *old);
    *old = t->is_fixed[j] ? 0 : entry;
    return entry;
}

static gs_status form_diagonal(gs_track *t, gs_arena *arena, gs_call *call) {
    const gs_path_layout *layout = t->layout;
    const gs_glm_design *design = &layout->model->design;
    gs_query query;
    GS_TRY(start_query(t, &query, arena, call));
    query.kind = GS_CURVATURE_MOMENTS;
    double *moments = gs_arena_doubles(arena, gs_answer_size(design, &query));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask(&t->model, &query, moments, call));
    size_t dim = design->columns + 1;
    for (size_t c = 0; c < layout->constants; c++)
        set_diagonal(t, c, moments[gs_glm_cutpoint_count(design) ? 2 * dim + c : 2 * dim * c], 0);
    for (size_t k = 0; k < layout->classes; k++) {
        const double *sums = moments + 2 * k * dim, *squares = sums + dim;
        for (size_t j = 0; j < design->columns; j++) {
            double shift = layout->shifts[j];
            set_diagonal(t, gs_path_position(layout, j) + k,
                         squares[1 + j] + shift * (2 * sums[1 + j] + shift * sums[0]),
                         layout->target.rank_tolerance * squares[1 + j]);
        }
    }
    return GS_OK;
}

typedef struct {
    double pressure;
    size_t column;
} candidate;

static int by_pressure(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->pressure != b->pressure)
        return a->pressure > b->pressure ? -1 : 1;
    return (a->column > b->column) - (a->column < b->column);
}

static gs_status select_columns(const gs_track *t, size_t count, gs_selection *selection,
                                gs_arena *arena, gs_call *call) {
    size_t columns = t->layout->model->design.columns;
    candidate *ranked = gs_arena_alloc(arena, columns, sizeof *ranked);
    bool *is_selected = gs_arena_alloc(arena, columns, sizeof(bool));
    double *selected = gs_arena_doubles(arena, count);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < columns; j++)
        ranked[j] = (candidate){fmax(column_pressure(t, j), 0), j};
    qsort(ranked, columns, sizeof *ranked, by_pressure);
    for (size_t j = 0; j < count; j++)
        is_selected[ranked[j].column] = true;
    *selection = (gs_selection){count, selected};
    for (size_t j = 0; j < columns; j++)
        if (is_selected[j])
            *selected++ = (double)j;
    return GS_OK;
}

static gs_status form_matrix(gs_track *t, size_t columns, gs_arena *arena, gs_call *call) {
    const gs_path_layout *layout = t->layout;
    const gs_glm_design *design = &layout->model->design;
    gs_query query;
    gs_sparse map;
    GS_TRY(start_query(t, &query, arena, call));
    if (columns < design->columns)
        GS_TRY(select_columns(t, columns, &query.selection, arena, call));
    GS_TRY(gs_path_map(layout, query.selection, &map, arena, call));
    size_t n = map.inputs;
    gs_working_set set = {n, gs_arena_alloc(&t->set_memory, n, sizeof(size_t)),
                          gs_arena_alloc_raw(&t->set_memory, n * n, sizeof(double))};
    double *information = gs_arena_alloc_raw(arena, gs_answer_size(design, &query), sizeof(double));
    GS_TRY(gs_arena_check(&t->set_memory, call));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask(&t->model, &query, information, call));
    GS_TRY(gs_sparse_pull_matrix(&map, information, set.matrix, call));
    for (size_t c = 0; c < layout->constants; c++)
        set.members[c] = c;
    for (size_t j = 0; j < columns; j++)
        for (size_t k = 0; k < layout->classes; k++)
            set.members[gs_path_position(layout, j) + k] =
                gs_path_position(layout, gs_selected_column(query.selection, j)) + k;
    for (size_t a = 0; a < n; a++)
        set.matrix[a * n + a] = set_diagonal(t, set.members[a], set.matrix[a * n + a], 0);
    t->search.set = set;
    return GS_OK;
}

/* Forms a matrix of this many columns, or with 0 the diagonal. While the curvature changes fast,
 * the diagonal is renewed sooner, and in the end the pairs are forgotten too. */
static gs_status form(gs_track *t, size_t columns, gs_call *call) {
    gs_arena_free(&t->set_memory);
    t->search.set = (gs_working_set){0};
    t->stale_steps = 0;
    t->has_moved = t->has_jumped = false;
    gs_arena arena = {0};
    gs_status status =
        columns ? form_matrix(t, columns, &arena, call) : form_diagonal(t, &arena, call);
    gs_arena_free(&arena);
    t->lifetime = t->has_jumped ? t->lifetime / 4 : gs_min(2 * t->lifetime + 1, DIAGONAL_LIFETIME);
    if (t->has_jumped && t->lifetime == 0)
        t->search.state.lbfgs.count = 0;
    return status;
}

gs_status gs_track_renew(gs_track *t, size_t track_count, gs_call *call) {
    costs c = find_costs(t, track_count);
    t->search.state.lbfgs.count = 0;
    return form(t, t->search.set.count && isfinite(c.matrix) ? c.columns : 0, call);
}

/* The check of the optimality conditions. The members ascend. */
static bool has_violator_outside(const gs_path_search *p) {
    for (size_t j = 0, a = 0; j < p->state.n; j++) {
        bool is_member = a < p->set.count && p->set.members[a] == j;
        if (!is_member && gs_path_may_move(p, j))
            return true;
        a += is_member;
    }
    return false;
}

/* Drops the matrix once its steps cost far more than the diagonal's would. Only the steps that a
 * fresh matrix would have saved count against an old one. */
static gs_status prepare_matrix(gs_track *t, costs c, gs_call *call) {
    double diagonal_steps = fmax(DIAGONAL_STEPS, 2 * (double)t->slow_steps);
    if (t->steps == 0 && MATRIX_STEPS * c.step > diagonal_steps * c.pass)
        return form(t, 0, call);
    t->stale_steps += t->steps >= MATRIX_STEPS;
    bool is_stale = t->has_moved && (double)t->stale_steps * (c.pass + c.step) > c.matrix;
    if (is_stale || has_violator_outside(&t->search))
        return form(t, isfinite(c.matrix) ? c.columns : 0, call);
    return GS_OK;
}

gs_status gs_track_prepare(gs_track *t, size_t track_count, gs_call *call) {
    costs c = find_costs(t, track_count);
    /* A barrier's curvature changes by orders of magnitude within a step. */
    if (t->has_barrier && t->has_moved)
        return form(t, isfinite(c.matrix) ? c.columns : 0, call);
    if (t->search.set.count)
        return prepare_matrix(t, c, call);
    if ((double)t->steps * c.pass > c.matrix + MATRIX_STEPS * (c.pass + c.step)) {
        t->slow_steps = t->steps;
        return form(t, c.columns, call);
    }
    return t->has_moved && ++t->stale_steps > t->lifetime ? form(t, 0, call) : GS_OK;
}
