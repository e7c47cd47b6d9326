/* Arranges the rows and the vectors for design/levels/solver.h. */
#include "models/glm/absorb/solve.h"

#include <string.h>

#include "design/levels/solver.h"

/* The squared error of a solution, as a share of about its own squared length. */
static const double ERROR_SHARE = 1e-18;

typedef struct {
    const gs_level_equations *equations;
    gs_store store;
    gs_crossing crossing;
    gs_null_space null_space;
    gs_level_solver solver;
} system_state;

static gs_status set_up(system_state *s, gs_call *call) {
    const gs_level_equations *e = s->equations;
    uint8_t *skips = gs_arena_alloc(&s->store.arena, e->rows, sizeof *skips);
    GS_TRY(gs_arena_check(&s->store.arena, call));
    bool has_row = false;
    for (size_t i = 0; i < e->rows; i++)
        has_row |= !(skips[i] = !(e->weights[i] > 0));
    if (!has_row)
        return GS_FAIL(call, GS_ERROR_VALUE, "no row has a positive weight");
    GS_TRY(gs_crossing_init(&s->crossing, s->store.device, e->factors, e->factor_count, e->rows,
                            skips, call));
    GS_TRY(gs_find_null_space(&s->crossing, &s->null_space, &s->store.arena, call));
    GS_TRY(gs_level_solver_init(&s->solver, &s->crossing, &s->null_space, call));
    gs_gather_job job = {.indices = s->crossing.order, .target = {{0}, s->crossing.rows, 1}};
    GS_TRY(gs_share_reals(&s->store, e->weights, e->rows, &job.source, call));
    GS_TRY(gs_store_reals(&s->store, s->crossing.rows, &job.target.buffer, call));
    GS_TRY(gs_gather_rows(&s->store, &job, call));
    return gs_reweigh_solver(&s->solver, &job.target.buffer, call);
}

/* `table` is scratch for a full table. A redundant factor's part of the solution is 0. */
static gs_status solve_one(system_state *s, double *vector, double *table, gs_call *call) {
    const gs_crossing *c = &s->crossing;
    for (size_t k = 0, at = 0; k < c->factor_count; at += c->factors[k++].levels)
        memcpy(table + c->factors[k].first, vector + at, c->factors[k].levels * sizeof *table);
    memset(table + c->levels, 0, (c->all_levels - c->levels) * sizeof *table);
    double size = 0;
    for (size_t level = 0; level < c->levels; level++)
        size += table[level] * table[level] * s->solver.weighting.inverse_diagonal[level];
    GS_TRY(gs_solve_levels(&s->solver, table, ERROR_SHARE * size, call));
    for (size_t k = 0, at = 0; k < c->factor_count; at += c->factors[k++].levels)
        memcpy(vector + at, table + c->factors[k].first, c->factors[k].levels * sizeof *table);
    return gs_poll(call);
}

static gs_status solve_all(system_state *s, gs_call *call) {
    GS_TRY(set_up(s, call));
    size_t size = s->crossing.all_levels;
    double *table = gs_arena_doubles(&s->store.arena, size);
    GS_TRY(gs_arena_check(&s->store.arena, call));
    for (size_t v = 0; v < s->equations->count; v++)
        GS_TRY(solve_one(s, s->equations->vectors + v * size, table, call));
    return GS_OK;
}

gs_status gs_solve_level_equations(const gs_level_equations *equations, gs_call *call) {
    gs_device *host;
    GS_TRY(gs_cpu_device(&host, call));
    system_state s = {equations, .store = gs_store_on(host)};
    gs_status status = solve_all(&s, call);
    gs_level_solver_release(&s.solver);
    gs_crossing_release(&s.crossing);
    gs_store_release(&s.store);
    return status;
}
