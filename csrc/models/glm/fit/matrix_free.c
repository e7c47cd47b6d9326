/* A vector goes from the operator's centred coordinates to the search's, then to optimizer and to
 * standardized coordinates (coordinates.h). Its product comes back by the transposed maps. */
#include "models/glm/fit/matrix_free.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "models/glm/ask.h"
#include "models/glm/likelihood.h"
#include "models/glm/start.h"

enum { MAX_REGRESSION_PRODUCTS = 100 };

static const gs_glm_design *design_of(const gs_matrix_free *f) {
    return &f->objective->model.design;
}

/* Writes `f->optimizer`. */
static void to_optimizer(const gs_matrix_free *f, const double *vector) {
    if (f->contrasts)
        gs_sparse_apply(f->contrasts, vector, f->optimizer);
    else
        memcpy(f->optimizer, vector, f->size * sizeof *vector);
}

static void from_optimizer(const gs_matrix_free *f, double *gradient) {
    if (f->contrasts)
        gs_sparse_apply_transposed(f->contrasts, f->optimizer, gradient);
    else
        memcpy(gradient, f->optimizer, f->size * sizeof *gradient);
}

/* The parameters that stand for a block's constant: its intercept, which comes first, or the
 * cutpoints, which lower it. They have the same positions in the search's vectors. */
typedef struct {
    size_t first, end;
    double sign;
} constants;

static constants constants_of(const gs_matrix_free *f, size_t block) {
    const gs_coordinates *c = &f->objective->coordinates;
    size_t first = block * c->block_size;
    return gs_glm_cutpoint_count(design_of(f))
               ? (constants){c->block_size, c->size, -1}
               : (constants){first, first + (c->intercept != GS_NO_INDEX), 1};
}

/* `f->optimizer` must hold the centred vector. `vector` is that, or the same vector in the search's
 * coordinates. */
static void uncentre(const gs_matrix_free *f, double *vector) {
    size_t size = f->objective->coordinates.block_size;
    for (size_t k = 0; k < design_of(f)->predictors; k++) {
        double mean = gs_dot(f->means + k * size, f->optimizer + k * size, size);
        constants c = constants_of(f, k);
        for (size_t j = c.first; j < c.end; j++)
            vector[j] -= c.sign * mean;
    }
}

/* Adds to `f->optimizer` the change that centring makes to a gradient. */
static void add_centring(const gs_matrix_free *f, const double *gradient) {
    size_t size = f->objective->coordinates.block_size;
    for (size_t k = 0; k < design_of(f)->predictors; k++) {
        constants c = constants_of(f, k);
        double sum = 0;
        for (size_t j = c.first; j < c.end; j++)
            sum += c.sign * gradient[j];
        for (size_t j = k * size; j < (k + 1) * size; j++)
            f->optimizer[j] -= sum * f->means[j];
    }
}

/* Replaces `f->optimizer` by its product with the curvature. The rows see the vector scaled to
 * about 1, as they may work in float32. */
static gs_status multiply_optimizer(gs_matrix_free *f, gs_call *call) {
    const gs_sparse *map = &f->objective->coordinates.to_standardized;
    double *direction = f->standardized + map->outputs, largest = 0;
    gs_sparse_apply(map, f->optimizer, direction);
    for (size_t j = 0; j < map->outputs; j++)
        largest = fabs(direction[j]) > largest ? fabs(direction[j]) : largest;
    double unit = isnormal(largest) ? ldexp(1, ilogb(largest)) : 1, inverse = 1 / unit;
    for (size_t j = 0; j < map->outputs; j++)
        direction[j] *= inverse;
    GS_TRY(gs_glm_ask(&f->objective->model, &f->query, f->answer, call));
    for (size_t j = 0; j < map->outputs; j++)
        f->answer[j] *= unit;
    gs_sparse_apply_transposed(map, f->answer, f->optimizer);
    return GS_OK;
}

static gs_status multiply(void *context, const double *x, double *product, gs_call *call) {
    gs_matrix_free *f = context;
    to_optimizer(f, x);
    uncentre(f, f->optimizer);
    GS_TRY(multiply_optimizer(f, call));
    add_centring(f, f->optimizer);
    from_optimizer(f, product);
    return GS_OK;
}

static gs_operator operator_of(gs_matrix_free *f) {
    return (gs_operator){f->size, f->diagonal, f, multiply, f->ties};
}

/* Sets the means and the diagonal of one block. The block after the predictors' is the reference
 * class's, which has no intercept. */
static void read_block(gs_matrix_free *f, size_t block, const double *moments) {
    const gs_coordinates *c = &f->objective->coordinates;
    size_t dim = design_of(f)->columns + 1, size = c->block_size;
    bool is_reference = block == design_of(f)->predictors,
         has_intercept = c->intercept != GS_NO_INDEX;
    double *sums = f->optimizer, *squares = f->scratch, total = moments[0];
    gs_pull_moments(&c->to_standardized, dim, size, moments, sums, squares);
    bool centres = total > 0 && (has_intercept || gs_glm_cutpoint_count(design_of(f)));
    for (size_t j = is_reference && has_intercept, at = block * size; j < size; j++, at++) {
        double mean = centres && j >= has_intercept ? sums[j] / total : 0;
        f->diagonal[at] = fmax(squares[j] - mean * sums[j], f->rank_tolerance * squares[j]);
        if (!is_reference)
            f->means[at] = mean;
    }
}

static void begin_queries(gs_matrix_free *f, gs_information_kind information) {
    gs_row_curvature_release(&f->kept);
    f->query = (gs_query){.kind = GS_CURVATURE_PRODUCT,
                          .count = 2,
                          .standardized = f->standardized,
                          .information = information,
                          .kept = f->objective->model.chunks.count == 1 ? &f->kept : NULL};
}

static gs_status ask_moments(const gs_matrix_free *f, gs_call *call) {
    gs_query query = f->query;
    query.kind = GS_CURVATURE_MOMENTS;
    query.count = 1;
    return gs_glm_ask(&f->objective->model, &query, f->moments, call);
}

static gs_status move_to(gs_matrix_free *f, const double *point, gs_information_kind information,
                         gs_call *call) {
    const gs_glm_design *design = design_of(f);
    size_t dim = design->columns + 1, cutpoints = gs_glm_cutpoint_count(design);
    to_optimizer(f, point);
    memcpy(f->standardized, gs_objective_standardize(f->objective, f->optimizer),
           gs_glm_standardized_size(design) * sizeof(double));
    begin_queries(f, information);
    GS_TRY(ask_moments(f, call));
    for (size_t k = 0; k < gs_moment_blocks(design); k++)
        read_block(f, k, f->moments + 2 * k * dim);
    memcpy(f->diagonal + f->size - cutpoints, f->moments + 2 * dim, cutpoints * sizeof(double));
    return GS_OK;
}

static gs_status start(gs_factor *self, const double *point, gs_call *call) {
    (void)self, (void)point, (void)call;
    return GS_OK;
}

static gs_status update(gs_factor *self, const double *point, bool may_damp, gs_call *call) {
    (void)may_damp;
    gs_matrix_free *f = (gs_matrix_free *)self;
    return move_to(f, point, gs_glm_is_concave(design_of(f)) ? GS_OBSERVED : GS_EXPECTED, call);
}

static double diagonal(const gs_factor *self, size_t j) {
    const gs_matrix_free *f = (const gs_matrix_free *)self;
    return f->diagonal[j] + f->ridge[j];
}

static double inverse_diagonal(const gs_factor *self, size_t j) {
    return 1 / diagonal(self, j);
}

/* Under a lasso, Newton's method solves only to look for a maximum at infinity. Only an intercept
 * can go there, and centring has decoupled it. */
static void solve(const gs_factor *self, double *b) {
    for (size_t j = 0; j < ((const gs_matrix_free *)self)->size; j++)
        b[j] = b[j] == 0 ? 0 : b[j] / diagonal(self, j);
}

/* For that same reason, the reference measures only the unpenalised parameters. */
static double reference_diagonal(const gs_factor *self, size_t j) {
    const gs_matrix_free *f = (const gs_matrix_free *)self;
    const gs_glm *model = &f->objective->model;
    return f->penalties[j] > 0 ? 0 : gs_glm_start_weight(model) * model->summary.rows;
}

static void multiply_reference(const gs_factor *self, const double *x, double *product) {
    for (size_t j = 0; j < ((const gs_matrix_free *)self)->size; j++)
        product[j] = reference_diagonal(self, j) * x[j];
}

static gs_status lasso_step(gs_factor *self, const double *point, const double *gradient,
                            const double *penalties, double goal, double *step, gs_call *call) {
    gs_matrix_free *f = (gs_matrix_free *)self;
    memset(f->optimizer, 0, f->objective->coordinates.size * sizeof(double));
    add_centring(f, gradient);
    from_optimizer(f, f->gradient);
    for (size_t j = 0; j < f->size; j++)
        f->gradient[j] += gradient[j];
    gs_large_lasso lasso = {.curvature = operator_of(f),
                            .ridge = f->ridge,
                            .gradient = f->gradient,
                            .point = point,
                            .penalties = penalties,
                            .damping = fmax(1e-11, 4 * f->epsilon),
                            .first_limits = f->first_limits,
                            .limits = f->limits,
                            .negligible = goal / 100,
                            .max_residual = &f->max_residual};
    GS_TRY(gs_large_lasso_step(&lasso, step, &f->is_solved, call));
    to_optimizer(f, step);
    uncentre(f, step);
    return GS_OK;
}

static const gs_factor_ops ops = {.start = start,
                                  .update = update,
                                  .solve = solve,
                                  .diagonal = diagonal,
                                  .inverse_diagonal = inverse_diagonal,
                                  .reference_diagonal = reference_diagonal,
                                  .multiply_reference = multiply_reference,
                                  .lasso_step = lasso_step};

/* Each column's coefficients, in all the classes, are tied. */
static gs_status find_ties(gs_matrix_free *f, gs_arena *arena, gs_call *call) {
    const gs_coordinates *c = &f->objective->coordinates;
    size_t count = f->size - c->size, classes = design_of(f)->predictors + 1;
    size_t *members = gs_arena_alloc(arena, count * classes, sizeof *members);
    GS_TRY(gs_arena_check(arena, call));
    f->ties = (gs_ties){count, classes, members};
    for (size_t group = 0; group < count; group++) {
        for (size_t k = 1; k < classes; k++)
            *members++ = k * c->block_size - count + group;
        *members++ = c->size + group;
    }
    return GS_OK;
}

/* Under a link without units, a row's weight changes severalfold when its predictor moves by a few
 * units. A block's first parameter is its intercept, if it has one. */
static void set_limits(gs_matrix_free *f) {
    const double max_predictor_move = 2;
    const gs_glm *model = &f->objective->model;
    const gs_coordinates *c = &f->objective->coordinates;
    for (size_t j = 0; j < f->size; j++)
        f->first_limits[j] = INFINITY;
    for (size_t i = model->intercept; i < c->block_size; i++) {
        const gs_scaling *column = &model->scaling[i - model->intercept];
        if (!gs_is_unitless_link(model->design.family->link) || gs_is_constant(column))
            continue;
        double limit = max_predictor_move * (column->scale / column->half_radius) / 2;
        for (size_t k = 0; k < model->design.predictors; k++)
            f->first_limits[c->position[i] + k * c->block_size] = limit;
        if (f->contrasts)
            f->first_limits[f->size - c->block_size + c->position[i]] = limit;
    }
}

gs_status gs_matrix_free_init(gs_matrix_free *f, gs_objective *objective,
                              const gs_sparse *contrasts, const gs_penalty *penalty,
                              gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &objective->model.design;
    const gs_sparse *terms = &penalty->terms;
    gs_target target = gs_objective_target(objective);
    *f = (gs_matrix_free){.base = {.ops = &ops, .amplification = 1},
                          .objective = objective,
                          .contrasts = contrasts,
                          .size = terms->inputs,
                          .penalties = penalty->lasso,
                          .epsilon = target.epsilon,
                          .rank_tolerance = target.rank_tolerance};
    double **vectors[] = {&f->ridge,   &f->diagonal, &f->means,        &f->optimizer,
                          &f->scratch, &f->gradient, &f->first_limits, &f->limits};
    for (size_t i = 0; i < GS_COUNT(vectors); i++)
        *vectors[i] = gs_arena_doubles(arena, f->size);
    f->standardized = gs_arena_doubles(arena, 2 * gs_glm_standardized_size(design));
    f->answer = gs_arena_doubles(arena, gs_glm_standardized_size(design));
    f->moments =
        gs_arena_doubles(arena, gs_answer_size(design, &(gs_query){.kind = GS_CURVATURE_MOMENTS}));
    GS_TRY(gs_arena_check(arena, call));
    for (const gs_sparse_entry *e = terms->entries; e < terms->entries + terms->count; e++)
        f->ridge[e->input] = penalty->ridge[e->output] * e->factor * e->factor;
    set_limits(f);
    return find_ties(f, arena, call);
}

void gs_matrix_free_release(gs_matrix_free *factor) {
    gs_row_curvature_release(&factor->kept);
}

gs_status gs_matrix_free_edf(gs_matrix_free *f, const double *point, double *edf, gs_call *call) {
    GS_TRY(move_to(f, point, GS_EXPECTED, call));
    gs_arena arena = {0};
    bool *is_free = gs_arena_alloc(&arena, f->size, sizeof *is_free);
    GS_TRY(gs_arena_check(&arena, call));
    for (size_t j = 0; j < f->size; j++)
        is_free[j] = point[j] != 0 || f->penalties[j] == 0;
    /* Without a ridge, a group of ties that are all free is known to lack one dimension. */
    for (size_t group = 0; group < f->ties.count; group++) {
        const size_t *members = f->ties.members + group * f->ties.size;
        size_t count = 0;
        for (size_t k = 0; k < f->ties.size; k++)
            count += is_free[members[k]];
        is_free[*members] &= count < f->ties.size || f->ridge[*members] > 0;
    }
    gs_operator h = operator_of(f);
    gs_status status = gs_effective_size(&h, is_free, f->ridge, f->rank_tolerance, edf, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status multiply_gram(void *context, const double *x, double *product, gs_call *call) {
    gs_matrix_free *f = context;
    size_t bytes = f->objective->coordinates.size * sizeof *x;
    memcpy(f->optimizer, x, bytes);
    GS_TRY(multiply_optimizer(f, call));
    memcpy(product, f->optimizer, bytes);
    return GS_OK;
}

gs_status gs_matrix_free_regress(gs_matrix_free *f, double *products, gs_call *call) {
    const gs_coordinates *c = &f->objective->coordinates;
    begin_queries(f, GS_GRAM);
    GS_TRY(ask_moments(f, call));
    for (size_t k = 0; k < design_of(f)->predictors; k++)
        gs_pull_moments(&c->to_standardized, design_of(f)->columns + 1, c->block_size, f->moments,
                        f->scratch, f->diagonal + k * c->block_size);
    gs_operator gram = {c->size, f->diagonal, f, .multiply = multiply_gram};
    gs_solve_options options = {.reduction = 1e-10, .max_products = MAX_REGRESSION_PRODUCTS};
    return gs_operator_solve(&gram, options, products, call);
}
