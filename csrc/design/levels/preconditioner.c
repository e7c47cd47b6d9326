/* Chooses the pinned levels, applies the diagonal, and decides when to factorise. */
#include "design/levels/preconditioner.h"

#include <math.h>
#include <string.h>

/* What one entry of a product, and one call of a GPU, cost in the work of elimination.h. */
static const double cpu_entry_work = 0.1, gpu_entry_work = 0.002, gpu_call_work = 5e3;

gs_preconditioner gs_preconditioner_alloc(const gs_weighting *weighting,
                                          const gs_null_space *null_space, gs_arena *arena) {
    size_t levels = weighting->crossing->minor_levels;
    gs_preconditioner p = {weighting, null_space};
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
    if (is_factored(p))
        return;
    for (uint32_t j = 0; j < c->minor_levels; j++) {
        uint32_t *anchor = &p->anchors[space->leaders[j]];
        if (space->leaders[j] == j || (!space->further_pins && diagonal[j] > diagonal[*anchor]))
            *anchor = j;
    }
    for (size_t j = 0; j < c->minor_levels; j++)
        p->is_pinned[j] =
            space->further_pins ? space->is_pinned[j] : p->anchors[space->leaders[j]] == j;
}

static double iteration_work(const gs_crossing *c, size_t width) {
    double entries = 0, columns = 1 + (double)width / 8;
    for (size_t name = 0; name < GS_BLOCKS; name++)
        entries += (double)c->blocks[name].entries;
    double product = c->store.device->kind == GS_KIND_CPU
                         ? entries * cpu_entry_work
                         : entries * gpu_entry_work + gpu_call_work;
    return columns * (product + (double)c->minor_levels);
}

static gs_status factorise(gs_store *scratch, gs_preconditioner *p, gs_call *call) {
    const gs_weighting *w = p->weighting;
    const gs_crossing *c = w->crossing;
    double *weights = NULL;
    if (w->weights.handle) {
        GS_TRY(gs_store_array(scratch, c->rows, sizeof *weights, (void *)&weights, call));
        GS_TRY(gs_download_reals(scratch, &w->weights, c->rows, weights, call));
    }
    gs_elimination_release(&p->elimination);
    gs_elimination_input input = {c, weights, w->diagonal, p->is_pinned, 4 * p->price};
    GS_TRY(gs_eliminate(&p->elimination, &input, call));
    p->is_fresh = true;
    p->wasted = 0;
    p->price = is_factored(p) ? fmax(p->price, p->elimination.work) : INFINITY;
    return GS_OK;
}

gs_status gs_count_slow_iteration(gs_preconditioner *preconditioner, size_t width,
                                  bool *has_changed, gs_call *call) {
    gs_preconditioner *p = preconditioner;
    const gs_crossing *c = p->weighting->crossing;
    if (p->price == 0)
        GS_TRY(gs_forming_work(c, &p->price, call));
    p->wasted += iteration_work(c, width);
    *has_changed =
        p->wasted >= p->price && (!p->is_fresh || p->elimination.extent == GS_OVER_BUDGET);
    if (!*has_changed)
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(c->store.device, factorise, p, call);
}

/* Pinning a component's anchor leaves one slow direction, in which all its other levels move
 * together. That is the same as moving the anchor, so the anchor's diagonal entry applies to it. */
static void apply_diagonal(const gs_preconditioner *p, size_t width, const double *b, double *x) {
    const gs_crossing *c = p->weighting->crossing;
    const double *inverse = p->weighting->inverse_diagonal + c->major_levels;
    const uint32_t *leaders = p->null_space->leaders;
    memset(x, 0, c->minor_levels * width * sizeof *x);
    for (size_t j = 0; j < c->minor_levels; j++) {
        size_t anchor = p->anchors[leaders[j]];
        for (size_t k = 0; !p->is_pinned[j] && k < width; k++)
            x[anchor * width + k] += inverse[anchor] * b[j * width + k];
    }
    for (size_t j = 0; j < c->minor_levels; j++) {
        size_t anchor = p->anchors[leaders[j]];
        for (size_t k = 0; !p->is_pinned[j] && k < width; k++)
            x[j * width + k] = inverse[j] * b[j * width + k] + x[anchor * width + k];
    }
    for (size_t j = 0; j < c->minor_levels; j++)
        if (p->is_pinned[j])
            memset(x + j * width, 0, width * sizeof *x);
}

gs_status gs_precondition(const gs_preconditioner *preconditioner, size_t width, const double *b,
                          double *solution, gs_call *call) {
    const gs_preconditioner *p = preconditioner;
    if (!is_factored(p)) {
        apply_diagonal(p, width, b, solution);
        return GS_OK;
    }
    memcpy(solution, b, p->elimination.levels * width * sizeof *b);
    return gs_elimination_solve(&p->elimination, width, solution, call);
}
