/* The products on the host. A task multiplies one block of rows by one panel of vectors. */
#include "models/glm/predict/products.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"
#include "base/system.h"
#include "kernels/math/real.h"
#include "models/glm/predict/loops.h"

GS_SIMD_VARIANTS(gs_block_loops, gs_block_loops);

enum { PANEL_VECTORS = 96, GROUP_COLUMNS = 8, TASK_ENTRIES = 1 << 15 };

typedef struct {
    double columns[GROUP_COLUMNS][GS_BLOCK_STRIDE], sums[PANEL_VECTORS][GS_BLOCK_STRIDE];
} scratch;

typedef struct {
    const gs_new_rows *rows;
    const gs_new_products *job;
    const gs_table_slice *slice;
    size_t panels;
    scratch *by_worker;
    double *squares; /* by panel and row */
} multiplication;

/* The rows of a block count from the start of the slice. */
typedef struct {
    size_t first_row, rows, first_vector, vectors;
    scratch *scratch;
} block;

/* A column of the block as doubles, padded with zeros. It is copied to `copy` only if it must be.
 */
static const double *read_column(const multiplication *m, const block *b, size_t j, double *copy) {
    gs_run run = gs_run_from(gs_slice_column(m->slice, j), b->first_row);
    size_t padded = gs_round_up(b->rows, GS_BLOCK_GRANULE);
    if (run.dtype == GS_FLOAT64 && run.stride == sizeof(double) && !run.swapped &&
        (uintptr_t)run.data % sizeof(double) == 0 && padded == b->rows && !m->job->is_absolute)
        return (const double *)(const void *)run.data;
    gs_convert(run, b->rows, GS_FLOAT64, copy);
    memset(copy + b->rows, 0, (padded - b->rows) * sizeof *copy);
    for (size_t i = 0; m->job->is_absolute && i < b->rows; i++)
        copy[i] = fabs(copy[i]);
    return copy;
}

/* A matrix in C order is read with a stride that the processor does not prefetch. So while column j
 * of one block is read, this prefetches the j-th part of the next block. */
GS_INLINE void fetch_ahead(const multiplication *m, const block *b, size_t j) {
    gs_run run = gs_slice_column(m->slice, 0);
    size_t size = gs_dtypes[run.dtype].size, next = b->first_row + GS_BLOCK_ROWS;
    if (run.stride != (ptrdiff_t)(m->rows->dense.columns * size) ||
        next + GS_BLOCK_ROWS > m->slice->count)
        return;
    const char *part = gs_run_from(run, next).data + j * GS_BLOCK_ROWS * size;
    for (size_t at = 0; at < GS_BLOCK_ROWS * size; at += GS_ALIGNMENT)
        __builtin_prefetch(part + at, 0, 2);
}

static void add_dense(const multiplication *m, const block *b) {
    size_t count = m->rows->dense.columns, step = m->job->count;
    for (size_t first = 0; first < count; first += GROUP_COLUMNS) {
        const double *columns[GROUP_COLUMNS];
        gs_block_product product = {.columns = columns,
                                    .vectors =
                                        m->job->vectors + (1 + first) * step + b->first_vector,
                                    .rows = gs_round_up(b->rows, GS_BLOCK_GRANULE),
                                    .column_count = gs_min(GROUP_COLUMNS, count - first),
                                    .vector_count = b->vectors,
                                    .vector_step = step,
                                    .sums = b->scratch->sums};
        for (size_t j = 0; j < product.column_count; j++) {
            columns[j] = read_column(m, b, first + j, b->scratch->columns[j]);
            if (m->panels == 1)
                fetch_ahead(m, b, first + j);
        }
        GS_SIMD_CHOOSE(gs_block_loops, GS_COMPUTE_DOUBLE)->add(&product);
    }
}

static void add_term(const multiplication *m, block b, gs_row_term term) {
    const gs_new_products job = *m->job;
    size_t first = m->slice->first + b.first_row;
    for (size_t i = 0; i < b.rows; i++) {
        gs_entry_range range = gs_row_entries(&term, first + i);
        for (size_t k = range.begin; k < range.end; k++) {
            gs_entry e = gs_read_entry(&term, k);
            const double *line = job.vectors + e.slot * job.count + b.first_vector;
            double value = job.is_absolute ? fabs(e.value) : e.value;
            for (size_t v = 0; v < b.vectors; v++)
                b.scratch->sums[v][i] += value * line[v];
        }
    }
}

static void write_block(const multiplication *m, const block *b) {
    size_t rows = m->rows->dense.rows, first = m->slice->first + b->first_row;
    for (size_t v = 0; v < b->vectors; v++) {
        const double *sums = b->scratch->sums[v];
        if (!m->squares) {
            memcpy(m->job->result + (b->first_vector + v) * rows + first, sums,
                   b->rows * sizeof *sums);
            continue;
        }
        double *squares = m->squares + b->first_vector / PANEL_VECTORS * rows + first;
        for (size_t i = 0; i < b->rows; i++)
            squares[i] += sums[i] * sums[i];
    }
}

static void multiply_block(void *context, size_t step, size_t worker) {
    const multiplication *m = context;
    block b = {.first_row = step / m->panels * GS_BLOCK_ROWS,
               .first_vector = step % m->panels * PANEL_VECTORS,
               .scratch = &m->by_worker[worker]};
    b.rows = gs_min(GS_BLOCK_ROWS, m->slice->count - b.first_row);
    b.vectors = gs_min(PANEL_VECTORS, m->job->count - b.first_vector);
    size_t padded = gs_round_up(b.rows, GS_BLOCK_GRANULE);
    for (size_t v = 0; v < b.vectors; v++) {
        double constant = m->job->vectors[b.first_vector + v];
        for (size_t i = 0; i < padded; i++)
            b.scratch->sums[v][i] = constant;
    }
    add_dense(m, &b);
    for (size_t t = 0; t < m->rows->term_count; t++)
        add_term(m, b, m->rows->terms[t]);
    write_block(m, &b);
}

static gs_status multiply_slice(void *context, const gs_table_slice *slice, gs_call *call) {
    multiplication *m = context;
    m->slice = slice;
    size_t work = (1 + m->rows->dense.columns + m->rows->term_count) * m->job->count;
    return gs_parallel_steps(gs_divide_up(slice->count, GS_BLOCK_ROWS) * m->panels,
                             gs_clamp(TASK_ENTRIES / work, 1, 16), multiply_block, m, call);
}

gs_status gs_host_products(const gs_new_rows *rows, const gs_new_products *job, gs_call *call) {
    size_t count = rows->dense.rows;
    gs_arena arena = {0};
    multiplication m = {rows, job, NULL, gs_divide_up(job->count, PANEL_VECTORS), NULL, NULL};
    m.by_worker = gs_arena_alloc_raw(&arena, gs_thread_count(), sizeof *m.by_worker);
    if (job->wants_squares) {
        m.squares = gs_arena_doubles(&arena, gs_size_product(m.panels, count));
        memset(job->result, 0, count * sizeof *job->result);
    }
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK && count && job->count)
        status = gs_table_visit(&rows->dense, 0, count, multiply_slice, &m, call);
    for (size_t panel = 0; status == GS_OK && m.squares && panel < m.panels; panel++)
        for (size_t row = 0; row < count; row++)
            job->result[row] += m.squares[panel * count + row];
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    const gs_new_rows *rows;
    const double *matrix;
    size_t size;
    double *result;
} quadratic_forms;

/* The product of a line of S with a row's entries that come before entry `last` of `last_term`. */
static double product_before(const quadratic_forms *q, const double *line, size_t row,
                             size_t last_term, size_t last) {
    const gs_row_term *terms = q->rows->terms;
    double sum = 0;
    for (size_t t = 0; t <= last_term; t++) {
        gs_entry_range range = gs_row_entries(&terms[t], row);
        for (size_t k = range.begin; k < (t == last_term ? last : range.end); k++) {
            gs_entry e = gs_read_entry(&terms[t], k);
            sum += e.value * line[e.slot - terms[0].first_slot];
        }
    }
    return sum;
}

static void find_form(void *context, size_t row, size_t worker) {
    (void)worker;
    const quadratic_forms *q = context;
    const gs_row_term *terms = q->rows->terms;
    double form = 0;
    for (size_t t = 0; t < q->rows->term_count; t++) {
        gs_entry_range range = gs_row_entries(&terms[t], row);
        for (size_t k = range.begin; k < range.end; k++) {
            gs_entry e = gs_read_entry(&terms[t], k);
            size_t index = e.slot - terms[0].first_slot;
            const double *line = q->matrix + index * q->size;
            form += e.value * (e.value * line[index] + 2 * product_before(q, line, row, t, k));
        }
    }
    q->result[row] = form;
}

gs_status gs_term_quadratic_forms(const gs_new_rows *rows, const double *matrix, size_t size,
                                  double *result, gs_call *call) {
    size_t entries = 0;
    for (size_t t = 0; t < rows->term_count; t++)
        entries += rows->terms[t].entry_count;
    size_t per_row = entries / gs_max(rows->dense.rows, 1) + 1;
    return gs_parallel_steps(rows->dense.rows, gs_divide_up(TASK_ENTRIES, per_row * per_row),
                             find_form, &(quadratic_forms){rows, matrix, size, result}, call);
}
