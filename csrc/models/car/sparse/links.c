/* Lists the links of each kind of structure. One pass counts them, and a second stores them. */
#include "models/car/sparse/links.h"

static void add_link(gs_car_links *q, size_t a, size_t b, double weight) {
    for (int end = 0; weight != 0 && a != b && end < 2; end++) {
        size_t from = end ? b : a, to = end ? a : b;
        if (!q->neighbours) {
            q->starts[from + 2]++;
            continue;
        }
        size_t place = q->starts[from + 1]++;
        q->neighbours[place] = (uint32_t)to;
        q->weights[place] = weight;
        q->diagonal[from] += weight;
    }
}

static void add_excess(gs_car_links *q, size_t i, double excess) {
    if (q->neighbours)
        q->excess[i] += excess, q->diagonal[i] += excess;
}

static void list_walk(gs_car_links *q) {
    for (size_t i = 0, n = q->length; i + 1 < n; i++) {
        add_link(q, i, i + 1, q->is_rw2 ? 2 * (i > 0) + 2 * (i + 2 < n) : 1);
        if (q->is_rw2 && i + 2 < n)
            add_link(q, i, i + 2, -1);
    }
}

static void list_matrix(gs_workspace *w, gs_car_links *q, const double *entries) {
    for (size_t i = 0, n = q->length; gs_workspace_ok(w) && i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            add_excess(q, i, entries[i * n + j]);
            if (j < i)
                add_link(q, i, j, -entries[i * n + j]);
        }
        GS_DO(w, gs_poll(w->call));
    }
}

static void list_links(gs_workspace *w, gs_car_links *q, const gs_car_structure *structure) {
    if (!gs_workspace_ok(w))
        return;
    if (structure->kind == GS_CAR_MATRIX)
        list_matrix(w, q, structure->entries);
    else if (gs_car_is_walk(structure->kind))
        list_walk(q);
    for (size_t link = 0; link < structure->links; link++) {
        size_t a = (size_t)structure->ends[2 * link], b = (size_t)structure->ends[2 * link + 1];
        add_link(q, a, b, structure->entries[link]);
        if (a == b && structure->kind == GS_CAR_DEFINITE)
            add_excess(q, a, structure->entries[link]);
    }
}

gs_car_links gs_car_links_of(gs_workspace *w, const gs_car_structure *structure) {
    size_t n = structure->length;
    gs_car_links q = {n, structure->kind == GS_CAR_RW2, gs_new_sizes(w, n + 2),
                      .excess = gs_new_doubles(w, n, 1), .diagonal = gs_new_doubles(w, n, 1)};
    list_links(w, &q, structure);
    for (size_t i = 0; gs_workspace_ok(w) && i < n; i++)
        q.starts[i + 2] += q.starts[i + 1];
    size_t count = gs_workspace_ok(w) ? q.starts[n + 1] : 0;
    q.neighbours = gs_new_host(w, count, sizeof *q.neighbours);
    q.weights = gs_new_doubles(w, count, 1);
    list_links(w, &q, structure);
    for (size_t i = 0; gs_workspace_ok(w) && i < n; i++)
        q.mean_eigenvalue += q.diagonal[i] / (double)n;
    return q;
}
