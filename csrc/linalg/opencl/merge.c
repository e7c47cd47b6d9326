/* The host sets aside what z hardly touches, which takes one pass over it. The device solves the
 * secular equation of the rest, and multiplies the vectors. */
#include "linalg/opencl/merge.h"

#include <math.h>
#include <stdlib.h>

#include "linalg/opencl/opencl.h"

/* All doubles, as a list of them goes to rotate_rows as a matrix. */
typedef struct {
    double kept, dropped, cosine, sine;
} rotation;

typedef struct {
    gs_ranked *poles;
    rotation *rotations;
    size_t pole_count, rotation_count;
    size_t right_only; /* the first rotations, which are into the joint, whose row is z's own */
} deflation;

static int compare(const void *left, const void *right) {
    const gs_ranked *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) * 2 - 1
                                : (a->place > b->place) - (a->place < b->place);
}

gs_ranked *gs_rank_values(gs_workspace *w, const double *values, size_t count) {
    gs_ranked *ranked = gs_new_host(w, count, sizeof *ranked);
    if (!gs_workspace_ok(w))
        return NULL;
    for (size_t i = 0; i < count; i++)
        ranked[i] = (gs_ranked){values[i], i};
    qsort(ranked, count, sizeof *ranked, compare);
    return ranked;
}

/* Two equal poles can share their vectors in any way, so one takes all of their z. */
static void gather_weight(deflation *d, double *z, size_t kept, size_t dropped) {
    double length = hypot(z[kept], z[dropped]);
    d->rotations[d->rotation_count++] =
        (rotation){(double)kept, (double)dropped, z[kept] / length, z[dropped] / length};
    z[kept] = length;
}

static deflation deflate(gs_workspace *w, const gs_halves *h) {
    const size_t n = h->left.rows;
    const double tolerance = 2 * gs_epsilon(w);
    const gs_ranked *ranked = gs_rank_values(w, h->values, n);
    deflation d = {gs_new_host(w, n, sizeof(gs_ranked)),
                   .rotations = gs_new_host(w, n, sizeof(rotation))};
    if (!gs_workspace_ok(w))
        return d;
    double *z = h->z, squares = 0;
    for (size_t i = 0; i < n; i++)
        squares += z[i] * z[i];
    const double least = h->is_symmetric ? tolerance / sqrt(squares) : tolerance;
    if (!h->is_symmetric) {
        d.poles[d.pole_count++] = (gs_ranked){0, h->joint};
        z[h->joint] = fabs(z[h->joint]) > least ? z[h->joint] : least;
        if (h->right.rows > n)
            gather_weight(&d, z, h->joint, n);
        d.right_only = d.rotation_count;
    }
    for (size_t i = 0; i < n; i++) {
        gs_ranked own = ranked[i];
        if (fabs(z[own.place]) <= least || (!h->is_symmetric && own.place == h->joint))
            continue;
        const gs_ranked *last = &d.poles[d.pole_count - (d.pole_count > 0)];
        if (d.pole_count == 0 || own.value - last->value > tolerance * fmax(1, fabs(own.value))) {
            d.poles[d.pole_count++] = own;
            continue;
        }
        gather_weight(&d, z, last->place, own.place);
        d.right_only += !h->is_symmetric && d.pole_count == 1;
    }
    return d;
}

static gs_matrix solve_secular(gs_workspace *w, const gs_halves *h, const deflation *d,
                               const gs_secular_job *job) {
    size_t count = d->pole_count, groups = gs_divide_up(count << GS_ROOT_LANE_BITS, GS_GROUP_SIZE);
    double *entries = gs_new_doubles(w, count, GS_SECULAR_COLUMNS);
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++) {
        entries[GS_POLE * count + i] = d->poles[i].value;
        entries[GS_WEIGHT * count + i] = h->z[d->poles[i].place];
        entries[GS_PLACE * count + i] = (double)d->poles[i].place;
    }
    gs_matrix table = gs_send(w, entries, w->dtype, 1, count, GS_SECULAR_COLUMNS);
    if (count > 0) {
        GS_CL_RUN(w, gs_program_for(w, "secular_roots"), groups, job, table);
        GS_CL_RUN(w, gs_program_for(w, "secular_weights"), groups, job, table);
    }
    return table;
}

static void update_vectors(gs_workspace *w, gs_matrix vectors, size_t joint, const deflation *d,
                           gs_secular_job job, gs_matrix table) {
    gs_mark mark = gs_mark_of(w);
    size_t n = vectors.rows, cut = joint + 1, skipped = job.is_left ? d->right_only : 0;
    gs_matrix mixing = gs_transposed(gs_identity(w, 1, n, n)), mixed = gs_new(w, 1, n, n);
    job.vectors = gs_layout_of(mixing);
    if (job.poles > 0)
        GS_CL_RUN(w, gs_program_for(w, "secular_vectors"), job.poles, &job, table, mixing);
    if (d->rotation_count > skipped) {
        gs_matrix list =
            gs_send(w, &d->rotations[skipped].kept, w->dtype, 1, 4, d->rotation_count - skipped);
        GS_CL_STEP(w, "rotate_rows", gs_divide_up(n, GS_GROUP_SIZE), list, mixing);
    }
    gs_set_product(w, gs_rows(mixed, 0, cut), gs_block(vectors, 0, 0, cut, cut),
                   gs_rows(mixing, 0, cut));
    gs_set_product(w, gs_from(mixed, cut, 0), gs_from(vectors, cut, cut), gs_from(mixing, cut, 0));
    gs_copy(w, vectors, mixed);
    gs_rewind(w, mark);
}

void gs_cl_merge(gs_workspace *w, const gs_halves *h) {
    gs_mark mark = gs_mark_of(w);
    const deflation d = deflate(w, h);
    gs_secular_job job = {.poles = (uint32_t)d.pole_count, .of_squares = !h->is_symmetric};
    gs_matrix table = solve_secular(w, h, &d, &job);
    update_vectors(w, h->right, h->joint, &d, job, table);
    job.is_left = true;
    if (!h->is_symmetric)
        update_vectors(w, h->left, h->joint, &d, job, table);
    const double *entries = gs_fetch(w, table);
    for (size_t i = 0; gs_workspace_ok(w) && i < d.pole_count; i++) {
        double origin = entries[GS_ORIGIN * d.pole_count + i],
               shift = entries[GS_SHIFT * d.pole_count + i];
        h->values[d.poles[i].place] =
            h->is_symmetric ? origin + shift : sqrt(origin * origin + shift);
    }
    gs_rewind(w, mark);
}
