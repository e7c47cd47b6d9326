/* The part of each pass that both back ends share: converting the parameter vectors, batching them,
 * and assembling the results. */
#include "models/glm/passes/passes.h"

#include <math.h>

#include "array/convert.h"
#include "base/arena.h"
#include "models/glm/passes/ops.h"

static const gs_buffer no_buffer;

static const gs_glm_ops *ops(const gs_glm_design *design) {
    return design->device->opencl ? &gs_glm_opencl_ops : &gs_glm_cpu_ops;
}

void gs_glm_row_parameters(const gs_glm_design *design, const double *standardized, double shift,
                           double *row_parameters) {
    const double *aux = standardized + gs_glm_coefficient_count(design);
    size_t cutpoints = gs_glm_cutpoint_count(design);
    bool uses_aux = gs_has_aux_in_deviance(design->family);
    row_parameters[0] = uses_aux ? aux[0] : design->row_parameter;
    row_parameters[1] = uses_aux ? log(aux[0]) : 0;
    for (size_t c = 0; cutpoints && c <= cutpoints; c++) {
        double lower = c > 0 ? aux[c - 1] : -INFINITY, upper = c < cutpoints ? aux[c] : INFINITY;
        double *class_parameters = row_parameters + GS_CLASS_PARAMETERS * c;
        class_parameters[0] = upper - lower;
        class_parameters[1] = lower - shift;
        class_parameters[2] = upper - shift;
    }
}

/* Converts a standardized vector to the layout of kernels/glm/layout.h. Large terms that cancel are
 * combined here, in float64: the constant with the centres of y and of the offset, or with the
 * cutpoints. */
static void to_device_vector(const gs_glm_design *design, const double *standardized,
                             double *vector) {
    size_t count = gs_glm_coefficient_count(design);
    double inverse_scale = 1 / design->y_scale;
    for (size_t j = 0; j < count; j++)
        vector[j] = standardized[j] * inverse_scale;
    for (size_t j = 0; j < count; j += design->columns + 1)
        vector[j] = (standardized[j] + (design->offset_centre - design->y_centre)) * inverse_scale;
    gs_glm_row_parameters(design, standardized, vector[0], vector + count);
    if (gs_glm_cutpoint_count(design))
        vector[0] = 0;
}

static gs_status to_compute_type(const gs_glm_design *design, size_t count,
                                 const double *standardized, gs_arena *arena, void **vectors,
                                 gs_call *call) {
    size_t size = gs_glm_vector_size(design), bytes = gs_glm_vector_bytes(design);
    double *wide = gs_arena_alloc_raw(arena, size, sizeof(double));
    *vectors = gs_arena_alloc(arena, count + GS_GLM_BATCH_PADDING, bytes);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < count; i++) {
        to_device_vector(design, standardized + i * gs_glm_standardized_size(design), wide);
        gs_convert(gs_packed_run(wide, GS_FLOAT64), size, design->compute,
                   (char *)*vectors + i * bytes);
    }
    return GS_OK;
}

/* The value and gradient in separate passes, for more linear predictors than `totals` can take. */
static gs_status staged_totals(const gs_glm_design *design, const void *vector, double *totals,
                               gs_call *call) {
    gs_glm_design constant_only = *design;
    constant_only.columns = 0;
    gs_buffer scores = {0}, values = {0};
    gs_products_job job = {vector, design->predictors, false, &scores};
    gs_status status = gs_glm_allocate_rows(design, design->predictors, &scores, call);
    if (status == GS_OK)
        status = gs_glm_allocate_rows(design, 1, &values, call);
    if (status == GS_OK)
        status = ops(design)->products(design, &job, call);
    if (status == GS_OK)
        status = ops(design)->softmax(design, &scores, &values, call);
    if (status == GS_OK)
        status = gs_glm_project(&constant_only, &values, 1, totals + GS_VALUE_TOTAL, call);
    if (status == GS_OK)
        status = gs_glm_project(design, &scores, job.count, totals + GS_CONSTANT_TOTAL, call);
    gs_buffer_release(&scores);
    gs_buffer_release(&values);
    return status;
}

gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *standardized,
                        double *totals, gs_call *call) {
    bool is_fused = design->predictors <= ops(design)->max_predictors;
    size_t totals_per_vector = gs_glm_total_count(design);
    size_t max_batch = is_fused ? gs_max(GS_GLM_MAX_BATCH / design->predictors, 1) : 1;
    gs_status status = GS_OK;
    for (size_t done = 0; status == GS_OK && done < count; done += max_batch) {
        size_t batch = gs_min(max_batch, count - done);
        gs_arena arena = {0};
        void *vectors;
        status =
            to_compute_type(design, batch, standardized + done * gs_glm_standardized_size(design),
                            &arena, &vectors, call);
        if (status == GS_OK)
            status = is_fused
                         ? ops(design)->totals(design, batch, vectors,
                                               totals + done * totals_per_vector, call)
                         : staged_totals(design, vectors, totals + done * totals_per_vector, call);
        if (status == GS_OK)
            status = gs_poll(call);
        gs_arena_free(&arena);
    }
    for (size_t i = 0; status == GS_OK && design->y_scale != 1 && i < count * totals_per_vector;
         i++)
        totals[i] *=
            design->y_scale * (i % totals_per_vector == GS_VALUE_TOTAL ? design->y_scale : 1);
    return status;
}

typedef struct {
    gs_dtype dtype;
    double *values;
} widening;

static gs_status widen_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    (void)call;
    const widening *w = context;
    size_t size = gs_dtypes[w->dtype].size;
    gs_convert(gs_packed_run(piece, w->dtype), bytes / size, GS_FLOAT64, w->values + offset / size);
    return GS_OK;
}

gs_status gs_glm_products(const gs_glm_design *design, size_t count, const double *coef_blocks,
                          bool wants_squares, double *result, gs_call *call) {
    size_t size = gs_dtypes[design->compute].size, block_size = design->columns + 1;
    gs_arena arena = {0};
    gs_buffer buffer = {0};
    void *narrowed = gs_arena_alloc(&arena, (count + GS_GLM_BATCH_PADDING) * block_size, size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_allocate_rows(design, wants_squares ? 1 : count, &buffer, call);
    if (status == GS_OK) {
        gs_convert(gs_packed_run(coef_blocks, GS_FLOAT64), count * block_size, design->compute,
                   narrowed);
        status = ops(design)->products(
            design, &(gs_products_job){narrowed, count, wants_squares, &buffer}, call);
    }
    gs_stream stream = {0, buffer.bytes, size, widen_piece, &(widening){design->compute, result}};
    if (status == GS_OK)
        status = gs_buffer_consume(&buffer, &stream, call);
    gs_buffer_release(&buffer);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_row_weights(const gs_glm_design *design, const double *standardized,
                             bool wants_expected, gs_buffer *weights, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, 1, weights, call));
    gs_arena arena = {0};
    void *vector;
    gs_status status = to_compute_type(design, 1, standardized, &arena, &vector, call);
    if (status == GS_OK)
        status = ops(design)->weights(design, vector, wants_expected, weights, call);
    gs_arena_free(&arena);
    return status;
}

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
    job.dim = ops(design)->gram_dim(design, job.vector_count > 0);
    size_t n = design->columns + 1, per_edge = gs_divide_up(n, job.dim);
    job.count = job.vector_count ? per_edge * gs_divide_up(job.vector_count, job.dim)
                                 : per_edge * (per_edge + 1) / 2;
    gs_arena arena = {0};
    job.entries = gs_arena_doubles(&arena, job.count * job.dim * job.dim);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = ops(design)->gram(design, &job, call);
    if (status == GS_OK)
        status = assemble(&job, n, matrix, step, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_gram(const gs_glm_design *design, const gs_buffer *weights, double *matrix,
                      size_t step, gs_call *call) {
    return run_gram(design, (gs_gram_job){.weights = weights, .vectors = &no_buffer}, matrix, step,
                    call);
}

gs_status gs_glm_project(const gs_glm_design *design, const gs_buffer *vectors, size_t count,
                         double *coef_blocks, gs_call *call) {
    gs_gram_job job = {.weights = &no_buffer, .vectors = vectors, .vector_count = count};
    return run_gram(design, job, coef_blocks, design->columns + 1, call);
}
