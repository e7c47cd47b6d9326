/* The merge step of divide and conquer; see merge.h. The host sets aside (deflates) the values that
 * z barely affects. The other values are the poles of the secular equation
 * (kernels/linalg/secular.h). The device solves that equation, and updates the eigenvectors or
 * singular vectors. */
#include "linalg/opencl/merge.h"

#include <math.h>
#include <stdlib.h>

#include "linalg/opencl/opencl.h"

/* A Givens rotation. Every field is a double, because an array of these is uploaded as a matrix for
 * rotate_rows. */
typedef struct {
    double kept, dropped, cosine, sine;
} rotation;

typedef struct {
    gs_indexed_value *poles;
    rotation *rotations;
    size_t pole_count, rotation_count;
    /* This many leading rotations involve the row of z, and apply only to the right singular
     * vectors. */
    size_t right_only;
} deflation;

static int compare(const void *left, const void *right) {
    const gs_indexed_value *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) * 2 - 1
                                : (a->index > b->index) - (a->index < b->index);
}

gs_indexed_value *gs_sort_values(gs_workspace *w, const double *values, size_t count) {
    gs_indexed_value *sorted = gs_new_host(w, count, sizeof *sorted);
    if (!gs_workspace_ok(w))
        return NULL;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (gs_indexed_value){values[i], i};
    qsort(sorted, count, sizeof *sorted, compare);
    return sorted;
}

/* Equal poles have interchangeable vectors, so rotate those to move all of the poles' weight in z
 * to the entry `kept`. */
static void rotate_weight(deflation *d, double *z, size_t kept, size_t dropped) {
    double length = hypot(z[kept], z[dropped]);
    d->rotations[d->rotation_count++] =
        (rotation){(double)kept, (double)dropped, z[kept] / length, z[dropped] / length};
    z[kept] = length;
}

/* Selects the poles of the secular equation. A value is left as it is if its weight in z is
 * negligible, or can be rotated into a nearly equal pole. */
static deflation deflate(gs_workspace *w, const gs_merge_problem *h) {
    const size_t n = h->left.rows;
    const double tolerance = 2 * gs_epsilon(w);
    const gs_indexed_value *sorted = gs_sort_values(w, h->values, n);
    deflation d = {gs_new_host(w, n, sizeof(gs_indexed_value)),
                   .rotations = gs_new_host(w, n, sizeof(rotation))};
    if (!gs_workspace_ok(w))
        return d;
    double *z = h->z, squares = 0;
    for (size_t i = 0; i < n; i++)
        squares += z[i] * z[i];
    const double min_weight = h->is_symmetric ? tolerance / sqrt(squares) : tolerance;
    if (!h->is_symmetric) {
        d.poles[d.pole_count++] = (gs_indexed_value){0, h->split_row};
        z[h->split_row] = fabs(z[h->split_row]) > min_weight ? z[h->split_row] : min_weight;
        if (h->right.rows > n)
            rotate_weight(&d, z, h->split_row, n);
        d.right_only = d.rotation_count;
    }
    for (size_t i = 0; i < n; i++) {
        gs_indexed_value pole = sorted[i];
        if (fabs(z[pole.index]) <= min_weight || (!h->is_symmetric && pole.index == h->split_row))
            continue;
        const gs_indexed_value *last = &d.poles[d.pole_count - (d.pole_count > 0)];
        if (d.pole_count == 0 || pole.value - last->value > tolerance * fmax(1, fabs(pole.value))) {
            d.poles[d.pole_count++] = pole;
            continue;
        }
        rotate_weight(&d, z, last->index, pole.index);
        d.right_only += !h->is_symmetric && d.pole_count == 1;
    }
    return d;
}

/* Uploads the table of poles and weights, and has the device add the roots to it. */
static gs_matrix solve_secular(gs_workspace *w, const gs_merge_problem *h, const deflation *d,
                               const gs_secular_job *job) {
    size_t count = d->pole_count, groups = gs_divide_up(count << GS_ROOT_LANE_BITS, GS_GROUP_SIZE);
    double *entries = gs_new_doubles(w, count, GS_SECULAR_COLUMNS);
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++) {
        entries[GS_POLE * count + i] = d->poles[i].value;
        entries[GS_WEIGHT * count + i] = h->z[d->poles[i].index];
        entries[GS_POLE_INDEX * count + i] = (double)d->poles[i].index;
    }
    gs_matrix table = gs_new_from_host(w, entries, w->dtype, 1, count, GS_SECULAR_COLUMNS);
    if (count > 0) {
        GS_CL_RUN(w, gs_program_for(w, "secular_roots"), groups, job, table);
        GS_CL_RUN(w, gs_program_for(w, "secular_weights"), groups, job, table);
    }
    return table;
}

/* Multiplies the halves' vectors by the deflating rotations and the secular equation's vectors. */
static void update_vectors(gs_workspace *w, gs_matrix vectors, size_t split_row, const deflation *d,
                           gs_secular_job job, gs_matrix table) {
    gs_mark mark = gs_mark_of(w);
    size_t n = vectors.rows, cut = split_row + 1, skipped = job.is_left ? d->right_only : 0;
    gs_matrix inner_vectors = gs_transposed(gs_identity(w, 1, n, n)), merged = gs_new(w, 1, n, n);
    job.vectors = gs_layout_of(inner_vectors);
    if (job.poles > 0)
        GS_CL_RUN(w, gs_program_for(w, "secular_vectors"), job.poles, &job, table, inner_vectors);
    if (d->rotation_count > skipped) {
        gs_matrix list = gs_new_from_host(w, &d->rotations[skipped].kept, w->dtype, 1, 4,
                                          d->rotation_count - skipped);
        GS_CL_STEP(w, "rotate_rows", gs_divide_up(n, GS_GROUP_SIZE), list, inner_vectors);
    }
    gs_set_product(w, gs_rows(merged, 0, cut), gs_submatrix(vectors, 0, 0, cut, cut),
                   gs_rows(inner_vectors, 0, cut));
    gs_set_product(w, gs_trailing(merged, cut, 0), gs_trailing(vectors, cut, cut),
                   gs_trailing(inner_vectors, cut, 0));
    gs_copy(w, vectors, merged);
    gs_rewind(w, mark);
}

void gs_cl_merge(gs_workspace *w, const gs_merge_problem *h) {
    gs_mark mark = gs_mark_of(w);
    const deflation d = deflate(w, h);
    gs_secular_job job = {.poles = (uint32_t)d.pole_count, .is_svd = !h->is_symmetric};
    gs_matrix table = solve_secular(w, h, &d, &job);
    update_vectors(w, h->right, h->split_row, &d, job, table);
    job.is_left = true;
    if (!h->is_symmetric)
        update_vectors(w, h->left, h->split_row, &d, job, table);
    const double *entries = gs_download(w, table);
    for (size_t i = 0; gs_workspace_ok(w) && i < d.pole_count; i++) {
        double origin = entries[GS_ORIGIN * d.pole_count + i],
               shift = entries[GS_SHIFT * d.pole_count + i];
        h->values[d.poles[i].index] =
            h->is_symmetric ? origin + shift : sqrt(origin * origin + shift);
    }
    gs_rewind(w, mark);
}
