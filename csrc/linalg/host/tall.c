/* Copies operands into the forms that the inner loops want: padded rows for panel.h, and sums along
 * the rows for products.h. */
#include "linalg/host/tall.h"

#include <string.h>

#include "backend/cpu/ranges.h"
#include "base/arena.h"
#include "linalg/host/dense.h"
#include "linalg/host/panel.h"

enum { STRIP_ROWS = 64, STRIP_COLUMNS = 32 };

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

gs_status gs_multiply_tall(const double *a, size_t rows, size_t row_step, size_t column_step,
                           gs_host_rows b, size_t width, double *c, gs_call *call) {
    size_t step = gs_round_up(width, GS_PANEL_PADDING);
    gs_arena arena = {0};
    double *panel = gs_arena_doubles(&arena, b.count * step);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK) {
        for (size_t k = 0; k < b.count; k++)
            memcpy(panel + k * step, (const double *)b.data + k * b.step, width * sizeof *panel);
        status = gs_multiply_panel((gs_panel_product){GS_SET_PRODUCT, rows, width, b.count, c,
                                                      width, a, row_step, column_step, panel, step},
                                   call);
    }
    gs_arena_free(&arena);
    return status;
}

static void transpose_into(const double *source, size_t rows, size_t columns, size_t step,
                           double *target, size_t target_step) {
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            target[j * target_step + i] = source[i * step + j];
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
