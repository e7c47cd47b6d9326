/* The part of the passes at parameter vectors that both back ends share: converting the vectors,
 * and batching them. */
#include "models/glm/passes/passes.h"

#include <math.h>
#include <string.h>

#include "array/convert.h"
#include "base/arena.h"
#include "design/interleave.h"
#include "models/glm/passes/levels.h"
#include "models/glm/passes/ops.h"

static const gs_buffer no_buffer;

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
        if (design->subsets)
            wide[size - 1] = design->subsets[i];
        gs_convert(gs_packed_run(wide, GS_FLOAT64), size, design->compute,
                   (char *)*vectors + i * bytes);
    }
    return GS_OK;
}

/* The value and gradient in separate passes, for more linear predictors than `totals` can take. */
static gs_status staged_totals(const gs_glm_design *design, const gs_glm_design *view,
                               const void *vector, double *totals, gs_call *call) {
    gs_glm_design constant_only = *view;
    constant_only.columns = 0;
    gs_buffer scores = {0}, values = {0};
    gs_products_job job = {vector, design->predictors, false, &scores};
    gs_status status = gs_glm_allocate_rows(design, design->predictors, &scores, call);
    if (status == GS_OK)
        status = gs_glm_allocate_rows(design, 1, &values, call);
    if (status == GS_OK)
        status = gs_glm_ops_of(design)->products(view, &job, call);
    if (status == GS_OK)
        status = gs_glm_ops_of(design)->softmax(view, &scores, &values, call);
    if (status == GS_OK)
        status = gs_glm_project(&constant_only, &values, 1, totals + GS_VALUE_TOTAL, call);
    if (status == GS_OK)
        status = gs_glm_project(design, &scores, job.count, totals + GS_CONSTANT_TOTAL, call);
    gs_buffer_release(&scores);
    gs_buffer_release(&values);
    return status;
}

static bool is_fused(const gs_glm_design *design) {
    return design->predictors <= gs_glm_ops_of(design)->max_predictors;
}

/* Begins a pass at standardized vectors, and converts them for its view. End the pass even if this
 * fails. */
static gs_status begin_pass(gs_split_pass *pass, const gs_glm_design *design, size_t count,
                            const double *standardized, void **vectors, gs_call *call) {
    gs_vector_list list = {count, design->predictors, design->aux_count, standardized};
    GS_TRY(gs_begin_split(pass, design, list, design->y_scale, call));
    return to_compute_type(&pass->view, count, pass->vectors, &pass->arena, vectors, call);
}

static gs_status batch_totals(gs_split_pass *pass, const gs_glm_design *design, size_t count,
                              const double *standardized, double *totals, gs_call *call) {
    void *vectors;
    GS_TRY(begin_pass(pass, design, count, standardized, &vectors, call));
    if (!is_fused(design))
        return staged_totals(design, &pass->view, vectors, totals, call);
    if (!design->terms)
        return gs_glm_ops_of(design)->totals(design, count, vectors, totals, call);
    double *view_totals = gs_arena_doubles(&pass->arena, count * gs_glm_total_count(&pass->view));
    pass->levels.gradients = gs_arena_alloc_raw(
        &pass->arena, design->terms->levels * pass->levels.blocks, sizeof(double));
    GS_TRY(gs_arena_check(&pass->arena, call));
    GS_TRY(gs_glm_ops_of(design)->totals(&pass->view, count, vectors, view_totals, call));
    gs_join_totals(design, pass, view_totals, totals);
    return GS_OK;
}

gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *standardized,
                        double *totals, gs_call *call) {
    size_t totals_per_vector = gs_glm_total_count(design);
    size_t max_blocks = design->terms ? GS_INTERLEAVED_COLUMNS : GS_GLM_MAX_BATCH;
    size_t max_batch = is_fused(design) ? gs_max(max_blocks / design->predictors, 1) : 1;
    for (size_t done = 0; done < count; done += max_batch) {
        gs_glm_design batch = *design;
        batch.subsets = design->subsets ? design->subsets + done : NULL;
        gs_split_pass pass;
        gs_status status = batch_totals(&pass, &batch, gs_min(max_batch, count - done),
                                        standardized + done * gs_glm_standardized_size(design),
                                        totals + done * totals_per_vector, call);
        gs_end_split(&pass);
        GS_TRY(status);
        GS_TRY(gs_poll(call));
    }
    for (size_t i = 0; design->y_scale != 1 && i < count * totals_per_vector; i++)
        totals[i] *=
            design->y_scale * (i % totals_per_vector == GS_VALUE_TOTAL ? design->y_scale : 1);
    return GS_OK;
}

/* X'WX b is minus the gradient of a weighted least-squares fit to y = 0. */
gs_status gs_glm_multiply_gram(const gs_glm_design *design, const gs_buffer *weights,
                               const double *coef_block, double *result, gs_call *call) {
    gs_glm_design squares = *design;
    squares.family = gs_families;
    while (!squares.family->distribution->has_squared_error ||
           squares.family->link != GS_LINK_IDENTITY)
        squares.family++;
    squares.predictors = squares.aux_count = 1;
    squares.y = squares.trials = squares.offset = no_buffer;
    squares.weights = *weights;
    squares.y_centre = squares.offset_centre = 0;
    squares.y_scale = 1;

    size_t size = design->columns + 1;
    gs_arena arena = {0};
    double *vector = gs_arena_doubles(&arena, size + 1),
           *totals = gs_arena_doubles(&arena, size + 2);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_totals(&squares, 1, memcpy(vector, coef_block, size * sizeof *vector),
                               totals, call);
    for (size_t j = 0; status == GS_OK && j < size; j++)
        result[j] = -totals[GS_CONSTANT_TOTAL + j];
    gs_arena_free(&arena);
    return status;
}

static gs_status widen_piece(void *values, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    (void)call;
    gs_convert(gs_packed_run(piece, GS_FLOAT32), bytes / sizeof(float), GS_FLOAT64,
               (double *)values + offset / sizeof(float));
    return GS_OK;
}

static gs_status find_products(gs_split_pass *pass, const gs_glm_design *design, size_t count,
                               const double *coef_blocks, bool wants_squares, gs_buffer *result,
                               gs_call *call) {
    GS_TRY(gs_begin_split(pass, design, (gs_vector_list){count, 1, 0, coef_blocks}, 1, call));
    size_t block_size = pass->view.columns + 1;
    void *narrowed = gs_arena_alloc(&pass->arena, (count + GS_GLM_BATCH_PADDING) * block_size,
                                    gs_dtypes[design->compute].size);
    GS_TRY(gs_arena_check(&pass->arena, call));
    gs_convert(gs_packed_run(pass->vectors, GS_FLOAT64), count * block_size, design->compute,
               narrowed);
    return gs_glm_ops_of(design)->products(
        &pass->view, &(gs_products_job){narrowed, count, wants_squares, result}, call);
}

gs_status gs_glm_device_products(const gs_glm_design *design, size_t count,
                                 const double *coef_blocks, bool wants_squares, gs_buffer *result,
                                 gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, wants_squares ? 1 : count, result, call));
    gs_split_pass pass;
    gs_status status =
        find_products(&pass, design, count, coef_blocks, wants_squares, result, call);
    gs_end_split(&pass);
    return status;
}

gs_status gs_glm_products(const gs_glm_design *design, size_t count, const double *coef_blocks,
                          bool wants_squares, double *result, gs_call *call) {
    gs_buffer buffer;
    gs_status status =
        gs_glm_device_products(design, count, coef_blocks, wants_squares, &buffer, call);
    gs_stream stream = {0, buffer.bytes, sizeof(float), widen_piece, result};
    if (status == GS_OK)
        status = gs_glm_is_single(design) ? gs_buffer_consume(&buffer, &stream, call)
                                          : gs_buffer_download(&buffer, result, buffer.bytes, call);
    gs_buffer_release(&buffer);
    return status;
}

gs_status gs_glm_row_weights(const gs_glm_design *design, const double *standardized,
                             bool wants_expected, gs_buffer *weights, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, 1, weights, call));
    gs_split_pass pass;
    void *vector;
    gs_status status = begin_pass(&pass, design, 1, standardized, &vector, call);
    if (status == GS_OK)
        status = gs_glm_ops_of(design)->weights(&pass.view, vector, wants_expected, weights, call);
    gs_end_split(&pass);
    return status;
}
