/* Each column has its own conjugate gradients, and they share the products with S. The vectors stay
 * on the host, in float64, because there are far fewer minor levels than rows. */
#include "design/levels/solver.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "backend/opencl/totals.h"

enum {
    /* With the exact preconditioner, more iterations than this would only chase rounding error. */
    EXACT_ITERATIONS = 30,
    MAX_ITERATIONS = 50000,
};

gs_status gs_level_solver_init(gs_level_solver *solver, const gs_crossing *crossing,
                               const gs_null_space *null_space, gs_call *call) {
    *solver = (gs_level_solver){.weighting = {.crossing = crossing}};
    solver->preconditioner =
        gs_preconditioner_alloc(&solver->weighting, null_space, &solver->arena);
    return gs_arena_check(&solver->arena, call);
}

void gs_level_solver_release(gs_level_solver *solver) {
    gs_weighting_release(&solver->weighting);
    gs_preconditioner_release(&solver->preconditioner);
    gs_store_release(&solver->scratch);
    gs_arena_free(&solver->arena);
}

gs_status gs_reweigh_solver(gs_level_solver *solver, const gs_buffer *weights, gs_call *call) {
    GS_TRY(gs_set_weights(&solver->weighting, weights, call));
    gs_reweigh_preconditioner(&solver->preconditioner);
    return GS_OK;
}

typedef struct {
    gs_level_solver *solver;
    size_t levels, width;
    /* With a row for each minor level. `work` holds S times the direction, and then the
     * preconditioned residual. */
    double *solution, *residual, *direction, *work;
    /* For each column. `errors` are the residuals' products with their preconditioned forms, and
     * `factors` are the step lengths, or the shares of the old directions in the new. */
    double *goals, *errors, *factors, *sums;
} iteration;

typedef struct {
    const double *a, *b;
    size_t width;
} column_pair;

static void dot_range(const void *context, size_t first, size_t end, double *restrict sums) {
    const column_pair p = *(const column_pair *)context;
    for (size_t at = first * p.width; at < end * p.width; at += p.width)
        for (size_t j = 0; j < p.width; j++)
            sums[j] += p.a[at + j] * p.b[at + j];
}

static gs_status dot_with_work(const iteration *it, const double *a, gs_call *call) {
    return gs_sum_ranges(it->levels, it->width, dot_range, &(column_pair){a, it->work, it->width},
                         it->width, it->sums, call);
}

static void start_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const iteration it = *(const iteration *)context;
    for (size_t at = first * it.width; at < end * it.width; at++) {
        it.residual[at] = it.solution[at] - it.residual[at];
        it.solution[at] = it.direction[at] = 0;
    }
}

static void step_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const iteration it = *(const iteration *)context;
    for (size_t at = first * it.width; at < end * it.width; at += it.width)
        for (size_t j = 0; j < it.width; j++) {
            it.solution[at + j] += it.factors[j] * it.direction[at + j];
            it.residual[at + j] -= it.factors[j] * it.work[at + j];
        }
}

static void turn_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const iteration it = *(const iteration *)context;
    for (size_t at = first * it.width; at < end * it.width; at += it.width)
        for (size_t j = 0; j < it.width; j++)
            it.direction[at + j] = it.work[at + j] + it.factors[j] * it.direction[at + j];
}

static bool is_open(const iteration *it, size_t column) {
    return it->errors[column] > it->goals[column];
}

static gs_status find_directions(iteration *it, bool restarts, gs_call *call) {
    GS_TRY(gs_precondition(&it->solver->preconditioner, it->width, it->residual, it->work, call));
    GS_TRY(dot_with_work(it, it->residual, call));
    for (size_t j = 0; j < it->width; j++) {
        it->factors[j] = restarts || !is_open(it, j) ? 0 : it->sums[j] / it->errors[j];
        it->errors[j] = it->sums[j];
    }
    return gs_for_ranges(it->levels, it->width, turn_range, it, call);
}

static void add_ridge(const iteration *it) {
    const gs_weighting *w = &it->solver->weighting;
    const double *diagonal = w->diagonal + w->crossing->major_levels;
    double ridge = it->solver->preconditioner.ridge;
    for (size_t at = 0; ridge > 0 && at < it->levels * it->width; at++)
        it->work[at] += ridge * diagonal[at / it->width] * it->direction[at];
}

/* A column stops if rounding has left its direction no curvature. */
static gs_status take_steps(iteration *it, gs_call *call) {
    GS_TRY(gs_multiply_schur(&it->solver->weighting, it->width, it->direction, it->solver->totals,
                             it->work, call));
    add_ridge(it);
    GS_TRY(dot_with_work(it, it->direction, call));
    for (size_t j = 0; j < it->width; j++) {
        it->goals[j] = it->sums[j] > 0 ? it->goals[j] : INFINITY;
        it->factors[j] = is_open(it, j) ? it->errors[j] / it->sums[j] : 0;
    }
    it->solver->iterations++;
    return gs_for_ranges(it->levels, it->width, step_range, it, call);
}

static bool is_finished(const iteration *it) {
    for (size_t j = 0; j < it->width; j++)
        if (is_open(it, j))
            return false;
    return true;
}

static gs_status iterate(iteration *it, const double *goals, gs_call *call) {
    gs_preconditioner *preconditioner = &it->solver->preconditioner;
    double epsilon = it->solver->weighting.store.dtype == GS_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    GS_TRY(find_directions(it, true, call));
    for (size_t j = 0; j < it->width; j++)
        it->goals[j] = fmax(goals[j], epsilon * epsilon * it->errors[j]);
    for (size_t count = 1, exact_count = 0; !is_finished(it); count++) {
        if (gs_is_exact_preconditioner(preconditioner) && ++exact_count > EXACT_ITERATIONS)
            break;
        if (count > MAX_ITERATIONS)
            return GS_FAIL(
                call, GS_ERROR_LINALG,
                "the absorbed effects could not be solved for in %d iterations, as their "
                "groups are too weakly connected",
                MAX_ITERATIONS);
        bool has_changed;
        GS_TRY(take_steps(it, call));
        GS_TRY(gs_count_iteration(preconditioner, count, it->width, &has_changed, call));
        GS_TRY(find_directions(it, has_changed, call));
    }
    return GS_OK;
}

static gs_status reserve_scratch(gs_level_solver *s, size_t width, gs_call *call) {
    const gs_crossing *c = s->weighting.crossing;
    if (width <= s->max_width)
        return GS_OK;
    gs_store_release(&s->scratch);
    s->scratch = gs_store_on(c->store.device);
    s->max_width = 0;
    s->scalars = gs_arena_doubles(&s->scratch.arena, 4 * width);
    GS_TRY(gs_store_doubles(&s->scratch, 4 * c->minor_levels * width, &s->vectors, call));
    GS_TRY(gs_store_buffer(&s->scratch, c->major_levels * width, GS_TOTAL_BYTES, &s->totals, call));
    GS_TRY(gs_store_reals(&s->scratch, c->levels * width, &s->table, call));
    s->max_width = width;
    return GS_OK;
}

/* The major rows of the solver's table hold inverse(D) times those of b, and its first vector holds
 * the minor rows of b. Both are replaced by the solution. */
static gs_status solve(gs_level_solver *solver, size_t width, const double *goals, gs_call *call) {
    const gs_weighting *w = &solver->weighting;
    if (w->crossing->minors == 0)
        return GS_OK;
    iteration it = {solver, w->crossing->minor_levels, .width = width};
    size_t size = it.levels * width;
    double **vectors[] = {&it.solution, &it.residual, &it.direction, &it.work};
    double **scalars[] = {&it.goals, &it.errors, &it.factors, &it.sums};
    for (size_t k = 0; k < GS_COUNT(vectors); k++) {
        *vectors[k] = solver->vectors + k * size;
        *scalars[k] = solver->scalars + k * width;
    }
    GS_TRY(gs_multiply_block(w, GS_MINOR_BY_MAJOR, width, solver->table, it.residual, call));
    GS_TRY(gs_for_ranges(it.levels, width, start_range, &it, call));
    GS_TRY(iterate(&it, goals, call));
    return gs_subtract_major_means(w, width, it.solution, solver->totals, solver->table, call);
}

gs_status gs_solve_levels(gs_level_solver *solver, double *b, double goal, gs_call *call) {
    const gs_crossing *c = solver->weighting.crossing;
    double *minor = b + c->major_levels;
    for (size_t level = 0; level < c->major_levels; level++)
        b[level] *= solver->weighting.inverse_diagonal[level];
    if (c->minors == 0)
        return GS_OK;
    GS_TRY(reserve_scratch(solver, 1, call));
    GS_TRY(gs_upload_reals(&c->store, solver->table, 0, c->major_levels, b, call));
    memcpy(solver->vectors, minor, c->minor_levels * sizeof *b);
    GS_TRY(solve(solver, 1, &goal, call));
    memcpy(minor, solver->vectors, c->minor_levels * sizeof *b);
    return gs_download_reals(&c->store, &solver->table, c->major_levels, b, call);
}

gs_status gs_demean(gs_level_solver *solver, const gs_row_matrix *x, const double *goals,
                    gs_level_table *effects, gs_call *call) {
    const gs_crossing *c = solver->weighting.crossing;
    size_t width = x->width;
    if (width == 0)
        return GS_OK;
    GS_TRY(reserve_scratch(solver, width, call));
    GS_TRY(gs_weighted_sums(&solver->weighting, x, solver->totals, solver->table, solver->vectors,
                            call));
    GS_TRY(solve(solver, width, goals, call));
    GS_TRY(gs_upload_reals(&c->store, solver->table, c->major_levels * width,
                           c->minor_levels * width, solver->vectors, call));
    GS_TRY(gs_subtract_levels(&c->store, x, &c->row_levels, &solver->table, call));
    return gs_add_to_table(effects, &c->store, &(gs_row_matrix){solver->table, c->levels, width},
                           call);
}
