/* Chooses the pinned levels, applies the diagonal, and decides when to factorise. */
#include "design/levels/preconditioner.h"

#include <math.h>
#include <string.h>

enum {
    QUICK_ITERATIONS = 12, /* enough for factors that are well connected */
    USUAL_ITERATIONS = 40, /* enough for a partial factorisation that suits the graph */
};

/* What one entry of a product, and one call of a GPU, cost in the work of elimination.h. */
static const double cpu_entry_work = 0.05, gpu_entry_work = 0.001, gpu_call_work = 5e3;

gs_preconditioner gs_preconditioner_alloc(const gs_weighting *weighting,
                                          const gs_null_space *null_space, gs_arena *arena) {
    size_t levels = weighting->crossing->minor_levels;
    gs_preconditioner p = {weighting, null_space, .effort = 1,
                           .store = gs_store_on(weighting->crossing->store.device)};
    if (!null_space->relations.is_exact)
        p.ridge = weighting->crossing->store.dtype == GS_FLOAT32 ? 1e-5 : 1e-12;
    p.is_pinned = gs_arena_alloc(arena, levels, sizeof *p.is_pinned);
    p.anchors = gs_arena_alloc(arena, levels, sizeof *p.anchors);
    return p;
}

static bool is_factored(const gs_preconditioner *p) {
    return p->elimination.extent != GS_NOT_FACTORED;
}

/* A light anchor would hold its component only loosely, and S would be ill conditioned. So the
 * heaviest level replaces the leader, unless further pins were chosen to go with the leaders. */
void gs_reweigh_preconditioner(gs_preconditioner *preconditioner) {
    gs_preconditioner *p = preconditioner;
    const gs_crossing *c = p->weighting->crossing;
    const gs_null_space *space = p->null_space;
    const double *diagonal = p->weighting->diagonal + c->major_levels;
    p->is_fresh = false;
    for (uint32_t j = 0; j < c->minor_levels; j++) {
        uint32_t *anchor = &p->anchors[space->leaders[j]];
        if (space->leaders[j] == j || (!space->further_pins && diagonal[j] > diagonal[*anchor]))
            *anchor = j;
    }
    for (size_t j = 0; j < c->minor_levels; j++)
        p->is_pinned[j] =
            space->further_pins ? space->is_pinned[j] : p->anchors[space->leaders[j]] == j;
}

static double iteration_work(const gs_preconditioner *p, size_t width) {
    const gs_crossing *c = p->weighting->crossing;
    double entries = 0, columns = 1 + (double)width / 8;
    for (size_t name = 0; name < GS_BLOCKS; name++)
        entries += (double)c->blocks[name].entries;
    double product = c->store.device->kind == GS_KIND_CPU
                         ? entries * cpu_entry_work
                         : entries * gpu_entry_work + gpu_call_work;
    const gs_elimination *e = &p->elimination;
    double factor_entries = is_factored(p) ? (double)e->starts[e->eliminated] : 0;
    return columns *
           (product + ((double)c->minor_levels * 8 + factor_entries * 2) * cpu_entry_work);
}

static gs_status factorise(gs_store *scratch, gs_preconditioner *p, gs_call *call) {
    const gs_weighting *w = p->weighting;
    const gs_crossing *c = w->crossing;
    double *weights = NULL;
    if (w->weights.handle) {
        GS_TRY(gs_store_array(scratch, c->rows, sizeof *weights, (void *)&weights, call));
        GS_TRY(gs_download_reals(scratch, &w->weights, c->rows, weights, call));
    }
    /* If the weights are the same, then the last factorisation left too large a core. */
    p->samples |= p->is_fresh && c->minors == 1;
    p->effort *= p->is_fresh ? 4 : 1;
    /* Pins can be undone only if their null vectors are at hand. */
    bool keeps_pins = p->null_space->further_pins && !p->null_space->relations.entry_count;
    gs_elimination_release(&p->elimination);
    gs_elimination_input input = {
        c,        p->codes,  weights,   w->diagonal, keeps_pins ? p->is_pinned : NULL,
        p->ridge, p->effort, p->samples};
    GS_TRY(gs_eliminate(&p->elimination, &input, call));
    p->is_fresh = true;
    p->wasted = 0;
    p->price = is_factored(p) ? p->elimination.work : INFINITY;
    return GS_OK;
}

gs_status gs_count_iteration(gs_preconditioner *preconditioner, size_t number, size_t width,
                             bool *has_changed, gs_call *call) {
    gs_preconditioner *p = preconditioner;
    const gs_crossing *c = p->weighting->crossing;
    bool is_partial = is_factored(p) && p->elimination.extent != GS_FULLY_FACTORED;
    *has_changed = false;
    if (number <= (is_partial ? USUAL_ITERATIONS : QUICK_ITERATIONS))
        return GS_OK;
    if (p->price == 0) {
        GS_TRY(gs_fetch_indices(&p->store, &c->row_levels.minor, c->rows * c->minors, &p->codes,
                                call));
        GS_TRY(gs_forming_work(c, p->codes, &p->price, call));
    }
    p->wasted += iteration_work(p, width);
    *has_changed =
        p->wasted >= p->price && (!p->is_fresh || p->elimination.extent == GS_OVER_LIMITS);
    if (!*has_changed)
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(c->store.device, factorise, p, call);
}

static void clear_pinned(const gs_preconditioner *p, size_t width, double *x) {
    for (size_t j = 0; j < p->weighting->crossing->minor_levels; j++)
        if (p->is_pinned[j])
            memset(x + j * width, 0, width * sizeof *x);
}

/* The residuals along each null vector add up to 0, which gives those of the pinned levels. */
static void complete_residuals(const gs_preconditioner *p, size_t width, double *x) {
    const uint32_t *leaders = p->null_space->leaders, *anchors = p->anchors;
    const gs_relations *relations = &p->null_space->relations;
    clear_pinned(p, width, x);
    for (size_t k = 0; k < relations->entry_count; k++) {
        gs_null_entry e = relations->entries[k];
        gs_subtract_level_row(x, width, e.pin, e.value, e.level);
    }
    for (size_t j = 0; j < p->weighting->crossing->minor_levels; j++)
        if (anchors[leaders[j]] != j)
            gs_subtract_level_row(x, width, anchors[leaders[j]], 1, j);
}

/* The transpose of complete_residuals: subtracts null vectors until the pinned levels are 0. */
static void restore_pins(const gs_preconditioner *p, size_t width, double *x) {
    const uint32_t *leaders = p->null_space->leaders, *anchors = p->anchors;
    const gs_relations *relations = &p->null_space->relations;
    for (size_t j = 0; j < p->weighting->crossing->minor_levels; j++)
        if (anchors[leaders[j]] != j)
            gs_subtract_level_row(x, width, j, 1, anchors[leaders[j]]);
    for (size_t k = 0; k < relations->entry_count; k++) {
        gs_null_entry e = relations->entries[k];
        gs_subtract_level_row(x, width, e.level, e.value, e.pin);
    }
    clear_pinned(p, width, x);
}

/* Pinning a level would leave a slow direction, in which the rest of its null vector moves. So the
 * preconditioner is that of the singular S, between two steps that undo and redo the pins. */
gs_status gs_precondition(const gs_preconditioner *preconditioner, size_t width, const double *b,
                          double *solution, gs_call *call) {
    const gs_preconditioner *p = preconditioner;
    const gs_crossing *c = p->weighting->crossing;
    const double *inverse = p->weighting->inverse_diagonal + c->major_levels;
    memcpy(solution, b, c->minor_levels * width * sizeof *b);
    complete_residuals(p, width, solution);
    if (is_factored(p))
        GS_TRY(gs_elimination_solve(&p->elimination, width, solution, call));
    for (size_t j = 0; !is_factored(p) && j < c->minor_levels; j++)
        for (size_t k = 0; k < width; k++)
            solution[j * width + k] *= inverse[j];
    restore_pins(p, width, solution);
    return GS_OK;
}
