/* The factorisation drops columns in its own order, which gives some basis of the null space. A
 * column is a combination of earlier ones exactly if it is the last entry of some null vector. So
 * Gauss-Jordan elimination on the basis, from the last column back, finds the aliased ones. */
#include "models/glm/null_space.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"

typedef struct {
    const gs_relation_search *search;
    size_t dim;
    gs_null_basis basis;
    /* Entry j of vector s is uncertain by noises[j] * sizes[s]. */
    double *noises, *sizes;
    size_t *pivots; /* each vector's column, or SIZE_MAX until it has one */
} elimination;

/* With a sign of -1, converts a combination of stored columns to the same one of the user's. */
static void move_constant(const elimination *e, double sign, double *vector) {
    vector[0] += sign * gs_dot(e->search->constant_parts + 1, vector + 1, e->dim - 1);
}

/* If a null vector is off by d, the norm of X d is about `relative` times the vector's size. So d
 * is largest where X is worst conditioned. */
static void find_noises(const elimination *e, const gs_factorisation *f, double relative) {
    const gs_relation_search *search = e->search;
    double of_centres = 0;
    for (const size_t *j = search->order; j < search->order + search->count; j++) {
        double length = sqrt(f->diagonal[*j]);
        e->noises[*j] = (relative + search->noises[*j] / length) *
                        (sqrt(gs_root_variance(&f->root, *j)) + 1 / length);
        of_centres += *j ? fabs(search->constant_parts[*j]) * e->noises[*j] : 0;
    }
    e->noises[0] += of_centres;
}

static void eliminate(const elimination *e, size_t column) {
    size_t best = SIZE_MAX, dim = e->dim;
    double *vectors = e->basis.vectors, largest = e->noises[column];
    for (size_t s = 0; s < e->basis.count; s++)
        if (e->pivots[s] == SIZE_MAX && fabs(vectors[s * dim + column]) / e->sizes[s] > largest) {
            largest = fabs(vectors[s * dim + column]) / e->sizes[s];
            best = s;
        }
    if (best == SIZE_MAX)
        return;
    e->pivots[best] = column;
    for (size_t s = 0; s < e->basis.count; s++) {
        double entry = vectors[s * dim + column], multiple = entry / vectors[best * dim + column];
        if (s == best || fabs(entry) < 1e-3 * e->noises[column] * e->sizes[s])
            continue;
        gs_add_multiple(vectors + s * dim, -multiple, vectors + best * dim, dim);
        e->sizes[s] = hypot(e->sizes[s], multiple * e->sizes[best]);
    }
}

/* New rows are tested against the combination, so it is refined to the accuracy of the rows. */
static gs_status report(const elimination *e, const gs_factorisation *f,
                        const gs_gram_source *source, gs_call *call) {
    const gs_relation_search *search = e->search;
    double *combination = search->combination;
    for (size_t s = 0; s < e->basis.count; s++) {
        size_t j = e->pivots[s];
        const double *vector = e->basis.vectors + s * e->dim;
        if (j == SIZE_MAX || (j == 0 && !search->has_constant))
            continue;
        search->is_aliased[j] = true;
        if (combination)
            gs_add_multiple(combination, search->weights[j] / vector[j], vector, e->dim);
    }
    if (!combination || gs_norm(combination, e->dim) == 0)
        return GS_OK;
    move_constant(e, 1, combination);
    GS_TRY(gs_refine_null_vector(f, source, combination, call));
    move_constant(e, -1, combination);
    return GS_OK;
}

static gs_status find_relations(const gs_relation_search *search, gs_factorisation *f,
                                const gs_gram_source *source, gs_arena *arena, gs_call *call) {
    elimination e = {.search = search, .dim = f->root.split.size};
    e.noises = gs_arena_doubles(arena, e.dim);
    GS_TRY(gs_arena_check(arena, call));
    /* A column that is restored comes from the rows, and adds no error. */
    double amplification = gs_kept_amplification(f);
    GS_TRY(gs_complete(f, source, &e.basis, arena, call));
    e.sizes = gs_arena_doubles(arena, e.basis.count);
    e.pivots = gs_arena_alloc(arena, e.basis.count, sizeof *e.pivots);
    GS_TRY(gs_arena_check(arena, call));
    find_noises(&e, f, fmax(4 * source->epsilon, 1e-13) * sqrt(amplification));
    for (size_t s = 0; s < e.basis.count; s++) {
        e.sizes[s] = gs_uncancelled_norm(f, e.basis.vectors + s * e.dim);
        e.pivots[s] = SIZE_MAX;
        move_constant(&e, -1, e.basis.vectors + s * e.dim);
    }
    for (size_t i = search->count; i-- > 0;) {
        eliminate(&e, search->order[i]);
        GS_TRY(gs_poll(call));
    }
    return report(&e, f, source, call);
}

gs_status gs_find_relations(const gs_glm *model, const gs_relation_search *search,
                            gs_factorisation *f, gs_call *call) {
    gs_arena arena = {0};
    gs_information_matrix h = {model, gs_information_at(GS_GRAM, NULL), NULL,
                               (double *)search->gram};
    gs_gram_source source;
    gs_status status = gs_glm_open_source(&h, &source, &arena, call);
    if (status == GS_OK) {
        source.noises = search->noises;
        status = find_relations(search, f, &source, &arena, call);
        gs_glm_close_source(&source);
    }
    gs_arena_free(&arena);
    return status;
}
