/* Products of int64, which BLAS lacks. They wrap round, as NumPy's do. */
#include "backend/cpu/threads.h"
#include "linalg/cpu/cpu.h"

enum { TASK_TERMS = 256 << 10 };

/* Rows are counted over the whole stack. */
static void multiply_row(void *context, size_t number, size_t worker) {
    (void)worker;
    const gs_product *p = context;
    const size_t matrix = number / p->target.rows;
    const ptrdiff_t row = (ptrdiff_t)(number % p->target.rows);
    uint64_t *restrict sums = (uint64_t *)gs_address(p->target, matrix) + row * p->target.row_step;
    const ptrdiff_t columns = (ptrdiff_t)p->target.columns;
    for (ptrdiff_t j = 0; j < columns; j++)
        sums[j] = 0;
    for (ptrdiff_t k = 0; k < (ptrdiff_t)p->left.columns; k++) {
        const uint64_t *left = gs_address(p->left, matrix), *right = gs_address(p->right, matrix);
        uint64_t x = left[row * p->left.row_step + k * p->left.column_step];
        for (ptrdiff_t j = 0; j < columns; j++)
            sums[j] += x * right[k * p->right.row_step + j * p->right.column_step];
    }
}

/* The target lies by rows, alpha is 1 and beta is 0. */
void gs_cpu_multiply_integers(gs_workspace *w, const gs_product *product) {
    gs_matrix target = product->target;
    size_t each = gs_divide_up(TASK_TERMS, target.columns * (product->left.columns + 1));
    GS_DO(w, gs_parallel_steps(target.count * target.rows, each, multiply_row, (void *)product,
                               w->call));
}
