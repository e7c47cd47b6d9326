/* Cutting up a product whose operands repeat their elements, so that it can be interrupted. */
#include "linalg/opencl/opencl.h"

static bool is_vast(const gs_workspace *w, gs_matrix a, size_t count) {
    double entries = (double)count * (double)a.rows * (double)a.columns;
    return entries > (double)gs_cl_max_reads(w->device) &&
           entries > (double)a.storage->buffer.bytes;
}

static gs_matrix some_of(gs_matrix a, size_t first, size_t count) {
    if (a.count == 1 || count == 1)
        return gs_one_of(a, first);
    a.offset = gs_one_of(a, first).offset;
    a.count = count;
    return a;
}

typedef enum { STACK, ROWS, COLUMNS } direction;

static gs_product slice_of(gs_product p, direction along, size_t first, size_t count) {
    if (along == STACK) {
        p.target = some_of(p.target, first, count);
        p.left = some_of(p.left, first, count);
        p.right = some_of(p.right, first, count);
        return p;
    }
    p.part = GS_WHOLE;
    if (along == ROWS) {
        p.target = gs_rows(p.target, first, count);
        p.left = gs_rows(p.left, first, count);
    } else {
        p.target = gs_columns(p.target, first, count);
        p.right = gs_columns(p.right, first, count);
    }
    return p;
}

/* The depth is never cut, since a target in half would round each slice's sum. */
void gs_cl_multiply_in_slices(gs_workspace *w, const gs_product *p) {
    const size_t extents[] = {p->target.count, p->target.rows, p->target.columns};
    direction along = extents[STACK] > 1                  ? STACK
                      : extents[ROWS] >= extents[COLUMNS] ? ROWS
                                                          : COLUMNS;
    size_t half = extents[along] / 2;
    if (half == 0 ||
        !(is_vast(w, p->left, extents[STACK]) || is_vast(w, p->right, extents[STACK]))) {
        gs_cl_multiply(w, p);
        return;
    }
    const gs_product halves[] = {slice_of(*p, along, 0, half),
                                 slice_of(*p, along, half, extents[along] - half)};
    gs_run_product(w, &halves[0]);
    GS_DO(w, gs_device_synchronize(w->device, w->call));
    gs_run_product(w, &halves[1]);
}
