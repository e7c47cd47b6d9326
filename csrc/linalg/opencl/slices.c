/* Splits a product with a huge broadcast operand into several launches. Broadcasting lets a small
 * buffer stand for hours of work, and Ctrl-C can stop a product only between launches. */
#include "linalg/opencl/opencl.h"

static bool is_large_broadcast(const gs_workspace *w, gs_matrix a, size_t count) {
    double entries = (double)count * (double)a.rows * (double)a.columns;
    return entries > (double)gs_cl_max_reads(w->device) &&
           entries > (double)a.storage->buffer.bytes;
}

static gs_matrix stack_slice(gs_matrix a, size_t first, size_t count) {
    if (a.count == 1 || count == 1)
        return gs_matrix_at(a, first);
    a.offset = gs_matrix_at(a, first).offset;
    a.count = count;
    return a;
}

typedef enum { STACK, ROWS, COLUMNS } split_axis;

static gs_product slice_of(gs_product p, split_axis axis, size_t first, size_t count) {
    if (axis == STACK) {
        p.target = stack_slice(p.target, first, count);
        p.left = stack_slice(p.left, first, count);
        p.right = stack_slice(p.right, first, count);
        return p;
    }
    p.uplo = GS_FULL;
    if (axis == ROWS) {
        p.target = gs_rows(p.target, first, count);
        p.left = gs_rows(p.left, first, count);
    } else {
        p.target = gs_columns(p.target, first, count);
        p.right = gs_columns(p.right, first, count);
    }
    return p;
}

/* The inner dimension is never split, because a float16 target would round the sum of each
 * slice. */
void gs_cl_multiply_in_slices(gs_workspace *w, const gs_product *p) {
    const size_t extents[] = {p->target.count, p->target.rows, p->target.columns};
    split_axis axis = extents[STACK] > 1                  ? STACK
                      : extents[ROWS] >= extents[COLUMNS] ? ROWS
                                                          : COLUMNS;
    size_t half = extents[axis] / 2;
    if (half == 0 || !(is_large_broadcast(w, p->left, extents[STACK]) ||
                       is_large_broadcast(w, p->right, extents[STACK]))) {
        gs_cl_multiply(w, p);
        return;
    }
    const gs_product halves[] = {slice_of(*p, axis, 0, half),
                                 slice_of(*p, axis, half, extents[axis] - half)};
    gs_run_product(w, &halves[0]);
    GS_DO(w, gs_device_synchronize(w->device, w->call));
    gs_run_product(w, &halves[1]);
}
