/* Products of int64 matrices, which BLAS lacks. They wrap on overflow, as NumPy's do. */
#include "backend/cpu/threads.h"
#include "linalg/cpu/cpu.h"

enum { TASK_TERMS = 256 << 10 };

/* `stack_row` counts the rows of the whole stack. */
static void multiply_row(void *context, size_t stack_row, size_t worker) {
    (void)worker;
    const gs_product *p = context;
    const size_t matrix = stack_row / p->target.rows;
    const ptrdiff_t row = (ptrdiff_t)(stack_row % p->target.rows);
    uint64_t *restrict sums =
        (uint64_t *)gs_address(p->target, matrix) + row * p->target.row_stride;
    const ptrdiff_t columns = (ptrdiff_t)p->target.columns;
    for (ptrdiff_t j = 0; j < columns; j++)
        sums[j] = 0;
    for (ptrdiff_t k = 0; k < (ptrdiff_t)p->left.columns; k++) {
        const uint64_t *left = gs_address(p->left, matrix), *right = gs_address(p->right, matrix);
        uint64_t x = left[row * p->left.row_stride + k * p->left.column_stride];
        for (ptrdiff_t j = 0; j < columns; j++)
            sums[j] += x * right[k * p->right.row_stride + j * p->right.column_stride];
    }
}

/* Requires a row-major target, alpha = 1 and beta = 0. */
void gs_cpu_multiply_integers(gs_workspace *w, const gs_product *product) {
    gs_matrix target = product->target;
    size_t rows_per_task = gs_divide_up(TASK_TERMS, target.columns * (product->left.columns + 1));
    GS_DO(w, gs_parallel_steps(target.count * target.rows, rows_per_task, multiply_row,
                               (void *)product, w->call));
}
