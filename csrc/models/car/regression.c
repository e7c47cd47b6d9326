/* The cross-products at all the points are one matrix product: of each pair of columns, multiplied
 * mode by mode, with the points' weights. The host then solves each point's small system. */
#include "models/car/regression.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "infer/random.h"
#include "linalg/host/dense.h"
#include "models/car/passes/passes.h"

#define MIN_PIVOT 1e-13

/* Pair (shift, i) is of the columns i and i + shift, counted round a circle. Shifts up to half the
 * circle give every pair, and one elementwise product makes them all. */
static size_t pair_count(size_t side) {
    return side * (side / 2 + 1);
}

static size_t pair_of(size_t side, size_t i, size_t j) {
    size_t shift = j >= i ? j - i : j + side - i;
    return shift <= side / 2 ? shift * side + i : (side - shift) * side + j;
}

static gs_matrix multiply_pairs(gs_workspace *w, gs_matrix columns) {
    size_t side = columns.columns, modes = columns.rows;
    gs_matrix circle = gs_new(w, 1, modes, side + side / 2);
    gs_copy(w, gs_columns(circle, 0, side), columns);
    gs_copy(w, gs_from(circle, 0, side), gs_columns(columns, 0, side / 2));
    gs_matrix pairs = gs_new(w, side / 2 + 1, modes, side), shifted = gs_columns(circle, 0, side);
    shifted.count = pairs.count;
    shifted.stack_step = circle.column_step;
    gs_combine(w, pairs, gs_columns(circle, 0, side), GS_OP_multiply, shifted);
    return gs_columns(gs_one_of(pairs, 0), 0, pair_count(side));
}

static size_t layers_of(const gs_car *model, bool with_slopes) {
    return with_slopes ? 1 + model->ratios : 1;
}

size_t gs_car_regression_batch(const gs_car *model, bool with_slopes) {
    size_t each = pair_count(gs_car_dense_rank(model) + 1) * layers_of(model, with_slopes);
    return gs_clamp(((size_t)1 << 23) / each, 16, 2048);
}

/* Gives the sums of all the pairs, for each layer of each point. */
static double *sum_pairs(gs_workspace *w, const gs_car *model, const gs_car_regressions *wanted) {
    gs_matrix columns = gs_from(model->design.columns, 0, model->design.absorbed);
    size_t pairs = pair_count(columns.columns);
    size_t layers = wanted->table.rows * layers_of(model, wanted->with_slopes);
    size_t step = gs_round_up(gs_car_scratch_size(w->device) / gs_max(pairs, layers) + 1, 192);
    gs_matrix sums = gs_new(w, 1, pairs, layers);
    for (size_t first = 0; gs_workspace_ok(w) && first < model->cells; first += step) {
        gs_mark mark = gs_mark_of(w);
        size_t modes = gs_min(step, model->cells - first);
        const gs_car_pass pass = {
            GS_CAR_WEIGHTS, wanted->table, gs_rows(model->spectrum, first, modes),
            .target = gs_new(w, 1, modes, layers), .with_slopes = wanted->with_slopes};
        gs_car_run_pass(w, &pass);
        gs_matrix products = multiply_pairs(w, gs_rows(columns, first, modes));
        gs_run_product(
            w, &(gs_product){sums, gs_transposed(products), pass.target, 1, first > 0, GS_WHOLE});
        gs_rewind(w, mark);
    }
    return gs_fetch(w, sums);
}

typedef struct {
    const gs_car_regressions *wanted;
    size_t n, layers;
    const double *sums;
    double *scratch;
    size_t scratch_size;
} solving;

/* One point's system. */
typedef struct {
    size_t n, layers;
    const double *sums;
    double *factor, *root, *diagonal, *solution;
} system_of_point;

static double entry_of(const system_of_point *s, size_t i, size_t j) {
    size_t pair = pair_of(s->n + 1, i, j);
    double sum = 0;
    for (size_t layer = 0; layer < s->layers; layer++)
        sum += s->sums[layer * pair_count(s->n + 1) + pair];
    return sum;
}

static gs_car_fit solve_system(const system_of_point *s, gs_call *call) {
    size_t n = s->n;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++)
            s->factor[i * n + j] = entry_of(s, i, j);
        s->diagonal[i] = s->factor[i * n + i];
        s->solution[i] = entry_of(s, i, n);
    }
    gs_cholesky(s->factor, n, MIN_PIVOT, call);
    gs_cholesky_solve(s->factor, n, s->solution);
    gs_car_fit fit = {.squares = entry_of(s, n, n)};
    for (size_t i = 0; i < n; i++) {
        bool is_lost = gs_is_dropped(s->factor, n, i);
        fit.is_lost |= is_lost;
        fit.log_determinant += is_lost ? log(fmax(MIN_PIVOT * s->diagonal[i], 0x1p-1022))
                                       : 2 * log(s->factor[i * n + i]);
        fit.squares -= s->solution[i] * entry_of(s, i, n);
    }
    fit.squares = fmax(fit.squares, 0);
    return fit;
}

/* The trace of G's inverse times each layer. It uses the factor up. */
static void find_slopes(const system_of_point *s, gs_car_fit *fit, gs_call *call) {
    size_t n = s->n;
    gs_inverse_root(s->root, s->factor, n, call);
    gs_multiply_transposed(s->factor, s->root, n, s->root, n, call);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            const double *sums = s->sums + pair_of(n + 1, i, j);
            for (size_t layer = 0; layer < s->layers; layer++)
                fit->slope[layer] +=
                    (i == j ? 1 : 2) * s->factor[i * n + j] * sums[layer * pair_count(n + 1)];
        }
}

/* L times white noise has covariance G, so its solution has the inverse. */
static void draw_errors(const system_of_point *s, gs_random random, double *errors) {
    gs_random_normals(&random, errors, s->n);
    for (size_t i = s->n; i-- > 0;)
        errors[i] = gs_dot(s->factor + i * s->n, errors, i + 1);
    gs_cholesky_solve(s->factor, s->n, errors);
}

static void solve_point(void *context, size_t point, size_t worker) {
    const solving *job = context;
    const gs_car_regressions *wanted = job->wanted;
    size_t n = job->n;
    double *room = job->scratch + worker * job->scratch_size;
    gs_call call = {0}; /* with no one to ask, it cannot be interrupted */
    const system_of_point s = {n,
                               job->layers,
                               job->sums + point * job->layers * pair_count(n + 1),
                               room,
                               room + n * n,
                               room + 2 * n * n,
                               wanted->estimates ? wanted->estimates + point * n
                                                 : room + 2 * n * n + n};
    wanted->fits[point] = solve_system(&s, &call);
    uint64_t stream = gs_car_stream(GS_CAR_COEFFICIENT_STREAM, wanted->first_candidate + point);
    if (wanted->errors)
        draw_errors(&s, (gs_random){wanted->seed, stream, 0}, wanted->errors + point * n);
    if (wanted->with_slopes)
        find_slopes(&s, &wanted->fits[point], &call);
}

void gs_car_regress(gs_workspace *w, const gs_car *model, const gs_car_regressions *wanted) {
    size_t n = gs_car_dense_rank(model), scratch_size = gs_round_up(2 * n * (n + 1), 16);
    const double *sums = sum_pairs(w, model, wanted);
    solving job = {wanted,
                   n,
                   layers_of(model, wanted->with_slopes),
                   sums,
                   gs_new_doubles(w, gs_thread_count(), scratch_size),
                   scratch_size};
    GS_DO(w,
          gs_parallel_steps(wanted->table.rows, gs_divide_up(256, n), solve_point, &job, w->call));
}
