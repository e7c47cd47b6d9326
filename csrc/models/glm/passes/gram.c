/* X'WX, its diagonal and X'V: the part that both back ends share. */
#include "design/term_gram.h"
#include "design/term_sums.h"
#include "models/glm/passes/levels.h"
#include "models/glm/passes/ops.h"
#include "models/glm/passes/passes.h"

static const gs_buffer no_buffer;

/* Copies the job's submatrices into one matrix. Entry (i, j) goes to matrix[j * step + i], and for
 * X'WX also to the transposed position. */
static gs_status assemble(const gs_gram_job *job, size_t n, double *matrix, size_t step,
                          gs_call *call) {
    size_t dim = job->dim;
    for (size_t number = 0; number < job->count; number++) {
        gs_submatrix_position position =
            gs_locate_submatrix((uint32_t)number, (uint32_t)dim, (uint32_t)job->vector_count);
        size_t top = position.row * dim, left = position.column * dim;
        const double *submatrix = job->entries + number * dim * dim;
        for (size_t i = top; i < gs_min(top + dim, n); i++)
            for (size_t j = left;
                 j < gs_min(left + dim, job->vector_count ? job->vector_count : i + 1); j++) {
                matrix[j * step + i] = submatrix[(i - top) * dim + j - left];
                if (!job->vector_count)
                    matrix[i * step + j] = matrix[j * step + i];
            }
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static gs_status run_gram(const gs_glm_design *design, gs_gram_job job, double *matrix, size_t step,
                          gs_call *call) {
    job.dim = gs_glm_ops_of(design)->gram_dim(design, job.vector_count > 0);
    size_t n = design->columns + 1, per_edge = gs_divide_up(n, job.dim);
    job.count = job.vector_count ? per_edge * gs_divide_up(job.vector_count, job.dim)
                                 : per_edge * (per_edge + 1) / 2;
    gs_arena arena = {0};
    job.entries = gs_arena_doubles(&arena, job.count * job.dim * job.dim);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_ops_of(design)->gram(design, &job, call);
    if (status == GS_OK)
        status = assemble(&job, n, matrix, step, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_gram(const gs_glm_design *design, const gs_buffer *weights, double *matrix,
                      size_t step, gs_call *call) {
    gs_gram_job job = {.weights = weights, .vectors = &no_buffer};
    if (!design->terms)
        return run_gram(design, job, matrix, step, call);

    gs_glm_design view = gs_dense_view(design);
    gs_tiled_matrix dense = gs_glm_x(design);
    size_t dim = view.columns + 1;
    gs_arena arena = {0};
    double *dense_gram = gs_arena_doubles(&arena, dim * dim);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = run_gram(&view, job, dense_gram, dim, call);
    if (status == GS_OK)
        status =
            gs_term_gram(design->stored_terms, &dense, weights, dense_gram, matrix, step, call);
    gs_arena_free(&arena);
    return status;
}

static gs_status project_with_terms(const gs_glm_design *design, gs_gram_job job,
                                    double *coef_blocks, gs_arena *arena, gs_call *call) {
    gs_glm_design view = gs_dense_view(design);
    size_t count = job.vector_count, dim = view.columns + 1;
    double *dense_blocks = gs_arena_doubles(arena, count * dim);
    double *level_sums = gs_arena_alloc_raw(arena, design->terms->levels * count, sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(run_gram(&view, job, dense_blocks, dim, call));
    gs_weighted_columns vectors = {
        .x = {design->compute, count, design->tiles, *job.vectors}, .first = 1, .count = count};
    GS_TRY(gs_sum_by_level(design->stored_terms, &vectors, level_sums, call));
    for (size_t k = 0; k < count; k++)
        gs_join_sums(design->terms, dense_blocks + k * dim, level_sums + k, count,
                     coef_blocks + k * (design->columns + 1));
    return GS_OK;
}

gs_status gs_glm_project(const gs_glm_design *design, const gs_buffer *vectors, size_t count,
                         double *coef_blocks, gs_call *call) {
    gs_gram_job job = {.weights = &no_buffer, .vectors = vectors, .vector_count = count};
    if (!design->terms)
        return run_gram(design, job, coef_blocks, design->columns + 1, call);
    gs_arena arena = {0};
    gs_status status = project_with_terms(design, job, coef_blocks, &arena, call);
    gs_arena_free(&arena);
    return status;
}

/* The constant's and the dense columns' entries, as sums over one segment that has all the rows. */
static gs_status dense_diagonal(const gs_glm_design *design, gs_weighted_columns columns,
                                double *diagonal, gs_call *call) {
    gs_segments all_rows;
    gs_status status = gs_segments_init(&all_rows, design->device,
                                        (uint32_t[]){0, (uint32_t)design->rows}, 1, call);
    for (; status == GS_OK && columns.first <= columns.x.columns; columns.first += columns.count) {
        columns.count = gs_min(GS_INTERLEAVED_COLUMNS, columns.x.columns + 1 - columns.first);
        gs_segment_job job = {.dtype = design->compute, .width = columns.count};
        status = gs_interleave(&columns, design->device, &job.source, call);
        if (status == GS_OK)
            status = gs_sum_segments_to_host(&all_rows, &job, diagonal + columns.first, call);
        gs_buffer_release(&job.source);
    }
    gs_segments_release(&all_rows);
    return status;
}

/* A row has an entry at no more than one of a column's levels, so there are no cross products. */
static gs_status diagonal_with_terms(const gs_glm_design *design, gs_weighted_columns columns,
                                     double *diagonal, gs_arena *arena, gs_call *call) {
    const gs_terms *terms = design->terms;
    double *dense = gs_arena_doubles(arena, terms->dense_count + 1),
           *by_level = gs_arena_doubles(arena, terms->levels);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(dense_diagonal(design, columns, dense, call));
    GS_TRY(gs_sum_by_level(design->stored_terms, &columns, by_level, call));
    const gs_contrasts *c = &terms->by_column;
    for (size_t column = 0; column < terms->columns; column++) {
        diagonal[1 + column] = 0;
        for (size_t k = c->starts[column]; terms->shifts[column] == 0 && k < c->starts[column + 1];
             k++)
            diagonal[1 + column] += c->weights[k] * (c->weights[k] * by_level[c->indices[k]]);
    }
    diagonal[0] = dense[0];
    for (size_t j = 0; j < terms->dense_count; j++)
        diagonal[1 + terms->dense_columns[j]] = dense[1 + j];
    return GS_OK;
}

gs_status gs_glm_gram_diagonal(const gs_glm_design *design, const gs_buffer *weights,
                               double *diagonal, gs_call *call) {
    gs_weighted_columns columns = {gs_glm_x(design), *weights, 0, 1, .is_squared = true};
    if (!design->terms)
        return dense_diagonal(design, columns, diagonal, call);
    gs_arena arena = {0};
    gs_status status = diagonal_with_terms(design, columns, diagonal, &arena, call);
    gs_arena_free(&arena);
    return status;
}
