/* The inner loop of products.h wants both operands' sums along their rows, so operands are
 * transposed as needed. Short sums use plain loops. */
#include "linalg/host/tall.h"

#include <string.h>

#include "backend/cpu/ranges.h"
#include "base/arena.h"
#include "linalg/host/dense.h"

enum { SHORT_SUM = 24, STRIP_ROWS = 64, STRIP_COLUMNS = 32 };

typedef struct {
    const double *x, *y;
    double multiple, *sum;
} vector_task;

static void dot_range(const void *context, size_t first, size_t end, double *sums) {
    const vector_task *t = context;
    *sums = gs_fast_dot(t->x + first, t->y + first, end - first);
}

gs_status gs_long_dot(const double *x, const double *y, size_t count, double *dot, gs_call *call) {
    return gs_sum_ranges(count, 1, dot_range, &(vector_task){x, .y = y}, 1, dot, call);
}

static void sum_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const vector_task t = *(const vector_task *)context;
    for (size_t i = first; i < end; i++)
        t.sum[i] = t.x[i] + t.multiple * t.y[i];
}

gs_status gs_long_sum(const double *x, double multiple, const double *y, size_t count, double *sum,
                      gs_call *call) {
    return gs_for_ranges(count, 1, sum_range, &(vector_task){x, y, multiple, sum}, call);
}

typedef struct {
    const double *a;
    size_t down, across; /* the steps between A's rows, and its columns */
    gs_host_rows b;
    size_t width;
    double *c;
} product_task;

static void multiply_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const product_task t = *(const product_task *)context;
    const double *b = t.b.data;
    for (size_t i = first; i < end; i++) {
        double *restrict c = t.c + i * t.width;
        for (size_t j = 0; j < t.width; j++)
            c[j] = 0;
        for (size_t k = 0; k < t.b.count; k++)
            for (size_t j = 0; j < t.width; j++)
                c[j] += t.a[i * t.down + k * t.across] * b[k * t.b.step + j];
    }
}

static void transpose_into(const double *source, size_t rows, size_t columns, size_t step,
                           double *target, size_t target_step) {
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            target[j * target_step + i] = source[i * step + j];
}

gs_status gs_multiply_tall(gs_host_rows a, gs_host_rows b, size_t width, double *c, gs_call *call) {
    if (b.count < SHORT_SUM || width == 0)
        return gs_for_ranges(a.count, b.count * width, multiply_range,
                             &(product_task){a.data, a.step, 1, b, width, c}, call);
    gs_arena arena = {0};
    double *transposed = gs_arena_alloc_raw(&arena, width * b.count, sizeof *transposed);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK) {
        transpose_into(b.data, b.count, width, b.step, transposed, b.count);
        memset(c, 0, a.count * width * sizeof *c);
        status = gs_add_large_product(
            (gs_host_product){a, {transposed, width, b.count}, b.count, 1, c, .c_step = width},
            call);
    }
    gs_arena_free(&arena);
    return status;
}

gs_status gs_multiply_wide(const double *a, size_t length, gs_host_rows b, size_t width, double *c,
                           gs_call *call) {
    return gs_for_ranges(length, b.count * width, multiply_range,
                         &(product_task){a, 1, length, b, width, c}, call);
}

typedef struct {
    const double *a, *b;
    size_t a_width, b_width;
} cross_task;

static void cross_range(const void *context, size_t first, size_t end, double *sums) {
    const cross_task t = *(const cross_task *)context;
    double left[STRIP_COLUMNS * STRIP_ROWS], right[STRIP_COLUMNS * STRIP_ROWS];
    for (size_t top = first; top < end; top += STRIP_ROWS)
        for (size_t i = 0; i < t.a_width; i += STRIP_COLUMNS) {
            size_t rows = gs_min(STRIP_ROWS, end - top),
                   height = gs_min(STRIP_COLUMNS, t.a_width - i);
            transpose_into(t.a + top * t.a_width + i, rows, height, t.a_width, left, STRIP_ROWS);
            for (size_t j = 0; j < t.b_width; j += STRIP_COLUMNS) {
                size_t width = gs_min(STRIP_COLUMNS, t.b_width - j);
                transpose_into(t.b + top * t.b_width + j, rows, width, t.b_width, right,
                               STRIP_ROWS);
                gs_add_product(&(gs_host_product){{left, height, STRIP_ROWS},
                                                  {right, width, STRIP_ROWS},
                                                  rows,
                                                  1,
                                                  sums + i * t.b_width + j,
                                                  .c_step = t.b_width},
                               false);
            }
        }
}

gs_status gs_cross_tall(const double *a, size_t a_width, const double *b, size_t b_width,
                        size_t rows, double *c, gs_call *call) {
    return gs_sum_ranges(rows, a_width + b_width, cross_range,
                         &(cross_task){a, b, a_width, b_width}, a_width * b_width, c, call);
}
