/* The weighted regressions of regression.h. The Gram matrices at all the points come from one
 * matrix product. One operand has the elementwise product of each pair of columns, and the other
 * has each point's weights. The host then solves each point's small system. */
#include "models/car/regression.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "infer/random.h"
#include "linalg/host/dense.h"
#include "models/car/passes/passes.h"

#define MIN_PIVOT 1e-13

/* Pair (shift, i) is the columns i and (i + shift) mod width. Shifts up to width / 2 cover every
 * pair, and one elementwise product forms them all. */
static size_t pair_count(size_t width) {
    return width * (width / 2 + 1);
}

static size_t pair_index(size_t width, size_t i, size_t j) {
    size_t shift = j >= i ? j - i : j + width - i;
    return shift <= width / 2 ? shift * width + i : (width - shift) * width + j;
}

static gs_matrix multiply_pairs(gs_workspace *w, gs_matrix columns) {
    size_t width = columns.columns, modes = columns.rows;
    gs_matrix wrapped = gs_new(w, 1, modes, width + width / 2);
    gs_copy(w, gs_columns(wrapped, 0, width), columns);
    gs_copy(w, gs_trailing(wrapped, 0, width), gs_columns(columns, 0, width / 2));
    gs_matrix pairs = gs_new(w, width / 2 + 1, modes, width),
              shifted = gs_columns(wrapped, 0, width);
    shifted.count = pairs.count;
    shifted.stack_stride = wrapped.column_stride;
    gs_elementwise(w, pairs, gs_columns(wrapped, 0, width), GS_OP_multiply, shifted);
    return gs_columns(gs_matrix_at(pairs, 0), 0, pair_count(width));
}

/* A point has one set of weights, e. With the gradient it has instead the derivative of e in each
 * log tau. Those derivatives add up to e. */
static size_t count_weight_sets(const gs_car *model, bool with_gradient) {
    return with_gradient ? 1 + model->field_taus : 1;
}

size_t gs_car_regression_batch_size(const gs_car *model, bool with_gradient) {
    size_t sums_per_point =
        pair_count(gs_car_dense_rank(model) + 1) * count_weight_sets(model, with_gradient);
    return gs_clamp(((size_t)1 << 23) / sums_per_point, 16, 2048);
}

/* Returns the weighted sum over the modes of every pair, for each weight set of each point. */
static double *sum_pairs(gs_workspace *w, const gs_car *model,
                         const gs_car_regression_request *request) {
    gs_matrix columns = gs_trailing(model->design.columns, 0, model->design.absorbed);
    size_t pairs = pair_count(columns.columns);
    size_t weight_sets = request->table.rows * count_weight_sets(model, request->with_gradient);
    size_t step = gs_round_up(gs_car_scratch_size(w->device) / gs_max(pairs, weight_sets) + 1, 192);
    gs_matrix sums = gs_new(w, 1, pairs, weight_sets);
    for (size_t first = 0; gs_workspace_ok(w) && first < model->cells; first += step) {
        gs_mark mark = gs_mark_of(w);
        size_t modes = gs_min(step, model->cells - first);
        const gs_car_pass pass = {
            GS_CAR_WEIGHTS, request->table, gs_rows(model->spectrum, first, modes),
            .target = gs_new(w, 1, modes, weight_sets), .with_gradient = request->with_gradient};
        gs_car_run_pass(w, &pass);
        gs_matrix products = multiply_pairs(w, gs_rows(columns, first, modes));
        gs_run_product(
            w, &(gs_product){sums, gs_transposed(products), pass.target, 1, first > 0, GS_FULL});
        gs_rewind(w, mark);
    }
    return gs_download(w, sums);
}

typedef struct {
    const gs_car_regression_request *request;
    size_t n, weight_sets;
    const double *sums;
    double *scratch;
    size_t scratch_size;
} solve_job;

/* The normal equations of one point, in n unknowns. */
typedef struct {
    size_t n, weight_sets;
    const double *sums;
    double *factor, *inverse_root, *diagonal, *solution;
} normal_equations;

/* Entry (i, j) of the weighted Gram matrix, in which z is column n. */
static double gram_entry(const normal_equations *s, size_t i, size_t j) {
    size_t pair = pair_index(s->n + 1, i, j);
    double sum = 0;
    for (size_t set = 0; set < s->weight_sets; set++)
        sum += s->sums[set * pair_count(s->n + 1) + pair];
    return sum;
}

static gs_car_fit solve_system(const normal_equations *s, gs_call *call) {
    size_t n = s->n;
    double *min_pivots = s->inverse_root; /* a task cannot report that an allocation failed */
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++)
            s->factor[i * n + j] = gram_entry(s, i, j);
        s->diagonal[i] = s->factor[i * n + i];
        min_pivots[i] = MIN_PIVOT * fabs(s->diagonal[i]);
        s->solution[i] = gram_entry(s, i, n);
    }
    gs_cholesky_above(s->factor, n, min_pivots, call);
    gs_cholesky_solve(s->factor, n, s->solution);
    gs_car_fit fit = {.squares = gram_entry(s, n, n)};
    for (size_t i = 0; i < n; i++) {
        bool is_singular = gs_is_dropped(s->factor, n, i);
        fit.is_singular |= is_singular;
        fit.log_determinant += is_singular ? log(fmax(MIN_PIVOT * s->diagonal[i], 0x1p-1022))
                                           : 2 * log(s->factor[i * n + i]);
        fit.squares -= s->solution[i] * gram_entry(s, i, n);
    }
    fit.squares = fmax(fit.squares, 0);
    return fit;
}

/* The derivative of log |G| is trace(G^-1 dG), with one dG for each weight set. This overwrites the
 * Cholesky factor. */
static void differentiate_log_determinant(const normal_equations *s, gs_car_fit *fit,
                                          gs_call *call) {
    size_t n = s->n;
    gs_inverse_root(s->inverse_root, s->factor, n, call);
    gs_multiply_transposed(s->factor, s->inverse_root, n, s->inverse_root, n, call);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            const double *sums = s->sums + pair_index(n + 1, i, j);
            for (size_t set = 0; set < s->weight_sets; set++)
                fit->d_log_determinant[set] +=
                    (i == j ? 1 : 2) * s->factor[i * n + j] * sums[set * pair_count(n + 1)];
        }
}

/* For G = LL' and white noise u, Lu has covariance G, so G^-1 Lu has covariance G^-1. */
static void draw_errors(const normal_equations *s, gs_random random, double *errors) {
    gs_random_normals(&random, errors, s->n);
    for (size_t i = s->n; i-- > 0;)
        errors[i] = gs_dot(s->factor + i * s->n, errors, i + 1);
    gs_cholesky_solve(s->factor, s->n, errors);
}

static void solve_point(void *context, size_t point, size_t worker) {
    const solve_job *job = context;
    const gs_car_regression_request *request = job->request;
    size_t n = job->n;
    double *scratch = job->scratch + worker * job->scratch_size;
    gs_call call = {0}; /* it has no poll function, so it cannot be interrupted */
    const normal_equations s = {n,
                                job->weight_sets,
                                job->sums + point * job->weight_sets * pair_count(n + 1),
                                scratch,
                                scratch + n * n,
                                scratch + 2 * n * n,
                                request->estimates ? request->estimates + point * n
                                                   : scratch + 2 * n * n + n};
    request->fits[point] = solve_system(&s, &call);
    uint64_t stream = gs_car_stream(GS_CAR_COEFFICIENT_STREAM, request->first_candidate + point);
    if (request->errors)
        draw_errors(&s, (gs_random){request->seed, stream, 0}, request->errors + point * n);
    if (request->with_gradient)
        differentiate_log_determinant(&s, &request->fits[point], &call);
}

void gs_car_regress(gs_workspace *w, const gs_car *model,
                    const gs_car_regression_request *request) {
    size_t n = gs_car_dense_rank(model), scratch_size = gs_round_up(2 * n * (n + 1), 16);
    const double *sums = sum_pairs(w, model, request);
    solve_job job = {request,
                     n,
                     count_weight_sets(model, request->with_gradient),
                     sums,
                     gs_new_doubles(w, gs_thread_count(), scratch_size),
                     scratch_size};
    GS_DO(w,
          gs_parallel_steps(request->table.rows, gs_divide_up(256, n), solve_point, &job, w->call));
}
