/* The operations of infer/optimize/factor.h, and the test for separation. */
#include "models/glm/absorb/curvature.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/start.h"

/* The loosest squared error of a solve, as a share of the squared length of its solution. */
static const double loosest_share = 1e-4;

/* Close to the maximum, Newton's method takes slow progress for rounding error, and stops. So from
 * this decrement on, in squared standard errors, nothing is solved loosely. */
static const double near_decrement = 1e-2;

/* Weights are kept while no linear predictor can have moved by more than this. */
static const double max_stale_distance = 1e-4;

/* In moves. The far probe is the stricter. But rows whose weights have long vanished can move the
 * wrong way, which spoils it, so the near one takes over once the gain is smaller still. */
enum { FAR_PROBE = 64, NEAR_PROBE = 12, MAX_RETREAT = 8 };

static size_t width_of(const gs_absorbed_curvature *c) {
    return c->objective->rows->x.width;
}

static const gs_glm_design *design_of(const gs_absorbed_curvature *c) {
    return &c->objective->search.objective.model.design;
}

static double level_size(const gs_absorbed_curvature *c, size_t level) {
    return (double)gs_level_size(&c->objective->rows->crossing, level);
}

static double unit_decrement(const gs_absorbed_curvature *c) {
    const gs_glm_search *s = &c->objective->search;
    return gs_unit_decrement(&s->target, s->maximum.value);
}

static double diagonal(const gs_factor *self, size_t j) {
    const gs_absorbed_curvature *c = (const gs_absorbed_curvature *)self;
    size_t width = width_of(c);
    return j < width ? c->gram[j * width + j] : c->solver->weighting.diagonal[j - width];
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    const gs_absorbed_curvature *c = (const gs_absorbed_curvature *)self;
    size_t width = width_of(c);
    if (j < width)
        return gs_dot(c->root + j * width, c->root + j * width, width);
    return level_size(c, j - width) > 0 ? 1 / diagonal(self, j) : 0;
}

gs_status gs_take_working_weights(gs_absorbed_curvature *curvature, gs_call *call) {
    gs_buffer spare = curvature->weights;
    curvature->weights = curvature->objective->working;
    curvature->objective->working = spare;
    curvature->objective->is_cached = false;
    curvature->distance = INFINITY;
    return gs_reweigh_solver(curvature->solver, &curvature->weights, call);
}

/* Adds each class's remainder (kernels/absorb/pass.h), which acts on the gap between its cutpoints.
 */
static gs_status add_remainders(gs_absorbed_curvature *c, gs_call *call) {
    const gs_absorbed_objective *o = c->objective;
    size_t width = width_of(c);
    GS_TRY(gs_sum_aux_terms(o->rows, o->aux_sums, call));
    for (size_t j = o->rows->slopes, class_number = 1; j < width; j++, class_number++) {
        double remainder = o->aux_sums[class_number * GS_AUX_TERMS + GS_AUX_WEIGHT_TERM];
        c->gram[j * width + j] += remainder;
        if (class_number > 1) {
            c->gram[(j - 1) * width + j - 1] += remainder;
            c->gram[j * width + j - 1] -= remainder;
            c->gram[(j - 1) * width + j] -= remainder;
        }
    }
    return GS_OK;
}

static double largest_inflation(const gs_absorbed_curvature *c) {
    double largest = 1;
    for (size_t j = 0; j < width_of(c); j++) {
        if (gs_is_dropped(c->lower, width_of(c), j))
            return INFINITY;
        largest = fmax(largest, diagonal(&c->base, j) * inverse_diagonal(&c->base, j));
    }
    return largest;
}

/* An aliased column is 0, and so is its gradient. Any positive curvature keeps its slope at 0. */
static gs_status factor_gram(gs_absorbed_curvature *c, gs_call *call) {
    size_t width = width_of(c);
    double tolerance = 16 * gs_sorted_epsilon(c->objective->rows), damping = 0;
    do {
        memcpy(c->lower, c->gram, width * width * sizeof *c->lower);
        for (size_t j = 0; j < width; j++)
            c->lower[j * width + j] += (c->columns->is_aliased[j] ? 1 : damping) * c->reference[j];
        GS_TRY(gs_cholesky(c->lower, width, tolerance, call));
        GS_TRY(gs_inverse_root(c->root, c->lower, width, call));
        c->base.amplification = largest_inflation(c);
        c->base.is_damped = damping > 0;
        damping = damping > 0 ? 100 * damping : tolerance;
    } while (!isfinite(c->base.amplification) && damping < 100);
    return GS_OK;
}

/* The pass has written the cutpoints' columns afresh. L is about to be replaced, so it is scratch.
 */
static gs_status forget_cutpoint_drift(gs_absorbed_curvature *c, gs_call *call) {
    size_t width = width_of(c);
    memset(c->lower, 0, width * width * sizeof *c->lower);
    for (size_t j = 0; j < c->objective->rows->slopes; j++)
        c->lower[j * width + j] = 1;
    return gs_transform_table(&c->objective->drift, c->lower, call);
}

gs_status gs_refresh_curvature(gs_absorbed_curvature *curvature, double share, gs_call *call) {
    gs_absorbed_curvature *c = curvature;
    gs_absorbed_objective *o = c->objective;
    const gs_sorted_rows *rows = o->rows;
    size_t width = width_of(c);
    GS_TRY(gs_take_working_weights(c, call));
    for (size_t j = 0; j < width; j++)
        c->goals[j] = share * c->gram[j * width + j];
    if (o->job.cutpoints)
        GS_TRY(forget_cutpoint_drift(c, call));
    GS_TRY(gs_demean(c->solver, &rows->x, c->goals, &o->drift, call));
    GS_TRY(gs_row_gram(&rows->store, &rows->x, &c->weights, c->gram, call));
    if (o->job.cutpoints)
        GS_TRY(add_remainders(c, call));
    c->distance = 0;
    c->aux = o->search.objective.aux;
    return factor_gram(c, call);
}

static double reference_diagonal(const gs_factor *self, size_t j) {
    const gs_absorbed_curvature *c = (const gs_absorbed_curvature *)self;
    size_t width = width_of(c);
    return j < width ? c->reference[j] : c->start_weight * level_size(c, j - width);
}

/* With an inexact curvature, Newton's method limits a step's reference length. The diagonal would
 * then make too much of a step that shifts the effects along a chain. */
static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    const gs_absorbed_curvature *c = (const gs_absorbed_curvature *)self;
    size_t width = width_of(c), size = c->objective->search.target.size;
    bool is_diagonal = c->objective->search.target.is_exact;
    if (!is_diagonal && *c->status == GS_OK)
        *c->status = gs_multiply_levels(&c->unit_weighting, x + width, product + width, c->call);
    for (size_t j = 0; j < size; j++)
        product[j] = is_diagonal || j < width ? reference_diagonal(self, j) * x[j]
                                              : c->start_weight * product[j];
}

bool gs_is_running_off(const gs_absorbed_curvature *curvature, size_t column) {
    const gs_absorbed_curvature *c = curvature;
    const gs_working_columns *columns = c->columns;
    size_t width = width_of(c);
    double change = 0;
    for (size_t j = column; j < width; j++)
        change += columns->basis[j * width + column] * c->move[j];
    if (column < c->objective->rows->slopes)
        change *= columns->within_lengths[column] *
                  sqrt((double)c->objective->rows->x.rows / columns->total_weight);
    return fabs(change) > gs_min_separation_step(design_of(c)->family->link) / 30;
}

/* Newton's own test for separation waits until the curvature has all but vanished. Z'WZ would by
 * then be singular to rounding, so this test comes earlier. If the last move was long and gained
 * almost nothing, it looks far along that move, where a finite maximum would have been left behind.
 * A slope must wait longer than the effects, because an outlier in X looks the same for a while.
 *
 * `slope` is the derivative along the move. It leaves the objective at another point. */
static gs_status test_separation(gs_absorbed_curvature *c, const double *point, double slope,
                                 gs_call *call) {
    gs_absorbed_objective *o = c->objective;
    double epsilon = o->search.target.epsilon, *far = c->scratch;
    bool moves_slopes = false;
    for (size_t j = 0; j < o->rows->slopes; j++)
        moves_slopes |= gs_is_running_off(c, j);
    double score_length = c->start_weight * sqrt(o->search.target.rows);
    double max_slope = score_length * pow(epsilon, moves_slopes ? 0.7 : 0.45);
    if (!(slope > 0 && slope < max_slope))
        return GS_OK;
    size_t size = o->search.target.size;
    double steps = slope > max_slope / 1000 ? FAR_PROBE : NEAR_PROBE;
    for (size_t j = 0; j < size; j++)
        far[j] = point[j] + steps * c->move[j];
    GS_TRY(gs_evaluate_at(o, far, call));
    double max_fall = slope * (moves_slopes ? 0.25 : 10 * cbrt(epsilon));
    c->is_halted = isfinite(o->value) && gs_dot(o->gradient, c->move, size) > -max_fall;
    c->is_separated |= c->is_halted;
    return GS_OK;
}

/* A later run has another barrier or shape, so the finite estimates must move again. It steps back
 * first, or the runs between them would go on until the curvature was lost. */
static gs_status resume(gs_factor *self, gs_call *call) {
    gs_absorbed_curvature *c = (gs_absorbed_curvature *)self;
    gs_absorbed_objective *o = c->objective;
    gs_maximum *maximum = &o->search.maximum;
    if (!c->is_halted)
        return GS_OK;
    size_t steps = c->resumed_at ? gs_min(maximum->steps - c->resumed_at, MAX_RETREAT) : 0;
    c->resumed_at = maximum->steps;
    c->is_halted = c->has_previous = false;
    c->distance = INFINITY;
    for (size_t j = 0; j < o->search.target.size; j++)
        c->scratch[j] = maximum->point[j] - (double)steps * c->move[j];
    GS_TRY(gs_evaluate_at(o, c->scratch, call));
    if (isfinite(o->value))
        memcpy(maximum->point, c->scratch, o->search.target.size * sizeof(double));
    return GS_OK;
}

/* Returns the squared length of the move since the last update, by the diagonal of R. */
static double record_move(gs_absorbed_curvature *c, const double *point) {
    size_t size = c->objective->search.target.size;
    bool has_moved = c->has_previous && memcmp(point, c->previous_point, size * sizeof *point) != 0;
    double length = 0;
    for (size_t j = 0; has_moved && j < size; j++) {
        c->move[j] = point[j] - c->previous_point[j];
        length += c->move[j] * c->move[j] * reference_diagonal(&c->base, j);
    }
    memcpy(c->previous_point, point, size * sizeof *point);
    c->has_previous = true;
    return length;
}

static bool is_stale(const gs_absorbed_curvature *c) {
    const gs_glm_design *design = design_of(c);
    double aux = c->objective->search.objective.aux;
    return !gs_is_unitless_link(design->family->link) || gs_has_boundary(design->family) ||
           c->distance > max_stale_distance * sqrt(c->start_weight) ||
           fabs(aux - c->aux) > max_stale_distance * aux;
}

static double bounded_share(const gs_absorbed_curvature *c, double share) {
    return fmax(fmin(share, loosest_share), gs_tightest_share(c->objective->rows));
}

/* Newton's method squares the relative error at each step. The absorbing need not do better. */
static gs_status update(gs_factor *self, const double *point, bool may_damp, gs_call *call) {
    (void)may_damp;
    gs_absorbed_curvature *c = (gs_absorbed_curvature *)self;
    gs_absorbed_objective *o = c->objective;
    GS_TRY(*c->status);
    if (o->is_least_squares || c->is_halted)
        return GS_OK;
    double length = record_move(c, point);
    c->distance += sqrt(length);
    if (!is_stale(c))
        return GS_OK;
    GS_TRY(gs_evaluate_at(o, point, call));
    double slope = gs_dot(o->gradient, c->move, o->search.target.size);
    double change = length > 0 ? length / (c->start_weight * o->search.target.rows) : 1;
    bool is_near = length > 0 && fabs(slope) < near_decrement * unit_decrement(c);
    GS_TRY(gs_refresh_curvature(c, bounded_share(c, is_near ? 0 : change * change), call));
    return length > o->search.options.min_unbounded_step ? test_separation(c, point, slope, call)
                                                         : GS_OK;
}

/* The goal falls with the square of the gradient, so that convergence stays quadratic. Near the
 * maximum it is far below the tolerance, since the solver can underestimate its error. */
static double goal_for(const gs_absorbed_curvature *c, double decrement) {
    const gs_absorbed_objective *o = c->objective;
    double unit = unit_decrement(c);
    bool is_tight = o->is_least_squares || decrement < near_decrement * unit;
    double share =
        bounded_share(c, is_tight ? 0 : decrement / (100 * unit * o->search.target.rows));
    return fmax(share * decrement, pow(o->search.target.epsilon, 1.75) * unit);
}

static gs_status solve_blocks(const gs_absorbed_curvature *c, double *b, gs_call *call) {
    const gs_absorbed_objective *o = c->objective;
    size_t width = width_of(c);
    double *effects = b + width, *rest = o->dots;
    GS_TRY(gs_table_dots(&o->drift, width, effects, rest, call));
    for (size_t j = 0; j < width; j++)
        b[j] = rest[j] = b[j] - rest[j];
    gs_cholesky_solve(c->lower, width, b);
    double decrement = gs_dot(b, rest, width);
    for (size_t level = 0; level < o->rows->crossing.levels; level++)
        decrement += effects[level] * effects[level] * c->solver->weighting.inverse_diagonal[level];
    GS_TRY(gs_solve_levels(c->solver, effects, goal_for(c, decrement), call));
    return gs_add_table_product(&o->drift, width, b, -1, effects, call);
}

/* After a failure, or once separation is certain, the step is 0. That ends the search. */
static void solve(const gs_factor *self, double *b) {
    const gs_absorbed_curvature *c = (const gs_absorbed_curvature *)self;
    if (*c->status == GS_OK && !c->is_halted)
        *c->status = solve_blocks(c, b, c->call);
    if (*c->status != GS_OK || c->is_halted)
        memset(b, 0, c->objective->search.target.size * sizeof *b);
}

/* The target is not costly, so Newton's method updates the factor before it first solves. */
static gs_status start(gs_factor *self, const double *point, gs_call *call) {
    (void)point, (void)call;
    return *((gs_absorbed_curvature *)self)->status;
}

static const gs_factor_ops ops = {.start = start,
                                  .update = update,
                                  .solve = solve,
                                  .diagonal = diagonal,
                                  .inverse_diagonal = inverse_diagonal,
                                  .reference_diagonal = reference_diagonal,
                                  .multiply_reference = multiply_reference};

static gs_status allocate_for_reweighing(gs_absorbed_curvature *c, gs_call *call) {
    gs_absorbed_objective *o = c->objective;
    size_t size = o->search.target.size;
    if (!o->search.target.is_exact)
        GS_TRY(gs_set_weights(&c->unit_weighting, &(gs_buffer){0}, call));
    GS_TRY(gs_store_doubles(c->store, size, &c->scratch, call));
    GS_TRY(gs_store_doubles(c->store, size, &c->previous_point, call));
    return gs_store_reals(c->store, o->rows->x.rows, &c->weights, call);
}

gs_status gs_absorbed_curvature_init(gs_absorbed_curvature *curvature,
                                     gs_absorbed_objective *objective,
                                     const gs_working_columns *columns, gs_level_solver *solver,
                                     gs_store *store, gs_call *call) {
    gs_absorbed_curvature *c = curvature;
    const gs_sorted_rows *rows = objective->rows;
    size_t width = rows->x.width;
    *c = (gs_absorbed_curvature){{.ops = &ops}, objective, columns, solver, .store = store};
    c->start_weight = gs_glm_start_weight(&objective->search.objective.model);
    c->unit_weighting.crossing = &rows->crossing;
    c->distance = INFINITY;
    c->call = call;
    c->status = gs_arena_alloc(&store->arena, 1, sizeof *c->status);
    c->reference = gs_arena_doubles(&store->arena, width);
    c->goals = gs_arena_doubles(&store->arena, width);
    c->gram = gs_arena_doubles(&store->arena, width * width);
    c->lower = gs_arena_doubles(&store->arena, width * width);
    c->root = gs_arena_doubles(&store->arena, width * width);
    c->move = gs_arena_doubles(&store->arena, objective->search.target.size);
    GS_TRY(gs_arena_check(&store->arena, call));
    objective->search.own_factor = &c->base;
    objective->search.prepare_run = resume;

    double weight = c->start_weight * (double)rows->x.rows / columns->total_weight;
    for (size_t at = 0; at < width * width; at++)
        c->gram[at] = (objective->is_least_squares ? 1 : weight) * columns->gram[at];
    for (size_t j = 0; j < width; j++) {
        double *entry = &c->gram[j * width + j];
        c->reference[j] = *entry > 0 ? *entry : weight * columns->total_weight;
        *entry = j < rows->slopes ? *entry : c->reference[j];
    }
    return objective->is_least_squares ? factor_gram(c, call) : allocate_for_reweighing(c, call);
}
