#include "models/glm/passes/passes.h"

#include <math.h>

#include "array/convert.h"
#include "base/arena.h"
#include "models/glm/passes/ops.h"

static const gs_buffer nothing;

static const gs_glm_forms *forms(const gs_glm_design *design) {
    return design->device->opencl ? &gs_glm_opencl_forms : &gs_glm_cpu_forms;
}

void gs_glm_settings(const gs_glm_design *design, const double *stored, double shift,
                     double *settings) {
    const double *extras = stored + gs_glm_coefficient_count(design);
    size_t cuts = gs_glm_cuts(design);
    bool has_own = gs_has_aux_in_deviance(design->family);
    settings[0] = has_own ? extras[0] : design->setting;
    settings[1] = has_own ? log(extras[0]) : 0;
    for (size_t c = 0; cuts && c <= cuts; c++) {
        double lower = c > 0 ? extras[c - 1] : -INFINITY, upper = c < cuts ? extras[c] : INFINITY;
        double *own = settings + GS_CLASS_SETTINGS * c;
        own[0] = upper - lower;
        own[1] = lower - shift;
        own[2] = upper - shift;
    }
}

/* What is large and cancels is joined here, in float64: the constant with the centres of y and the
 * offset, or with an ordinal model's cutpoints. */
static void prepare(const gs_glm_design *design, const double *stored, double *vector) {
    size_t count = gs_glm_coefficient_count(design);
    double shrink = 1 / design->y_scale;
    for (size_t j = 0; j < count; j++)
        vector[j] = stored[j] * shrink;
    for (size_t j = 0; j < count; j += design->columns + 1)
        vector[j] = (stored[j] + (design->offset_centre - design->y_centre)) * shrink;
    gs_glm_settings(design, stored, vector[0], vector + count);
    if (gs_glm_cuts(design))
        vector[0] = 0;
}

static gs_status narrow(const gs_glm_design *design, size_t count, const double *stored,
                        gs_arena *arena, void **vectors, gs_call *call) {
    size_t size = gs_glm_vector_size(design), bytes = gs_glm_vector_bytes(design);
    double *wide = gs_arena_take_raw(arena, size, sizeof(double));
    *vectors = gs_arena_take(arena, count + GS_GLM_BATCH_PADDING, bytes);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t i = 0; i < count; i++) {
        prepare(design, stored + i * gs_glm_stored_size(design), wide);
        gs_convert(gs_packed_run(wide, GS_FLOAT64), size, design->compute,
                   (char *)*vectors + i * bytes);
    }
    return GS_OK;
}

static gs_status staged_totals(const gs_glm_design *design, const void *vector, double *totals,
                               gs_call *call) {
    gs_glm_design constant_alone = *design;
    constant_alone.columns = 0;
    gs_buffer scores = {0}, values = {0};
    gs_products_job job = {vector, design->predictors, false, &scores};
    gs_status status = gs_glm_allocate_rows(design, design->predictors, &scores, call);
    if (status == GS_OK)
        status = gs_glm_allocate_rows(design, 1, &values, call);
    if (status == GS_OK)
        status = forms(design)->products(design, &job, call);
    if (status == GS_OK)
        status = forms(design)->softmax(design, &scores, &values, call);
    if (status == GS_OK)
        status = gs_glm_project(&constant_alone, &values, 1, totals + GS_VALUE_TOTAL, call);
    if (status == GS_OK)
        status = gs_glm_project(design, &scores, job.count, totals + GS_CONSTANT_TOTAL, call);
    gs_buffer_release(&scores);
    gs_buffer_release(&values);
    return status;
}

gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *stored,
                        double *totals, gs_call *call) {
    bool is_fused = design->predictors <= forms(design)->max_predictors;
    size_t each = gs_glm_total_count(design);
    size_t most = is_fused ? gs_max(GS_GLM_MAX_BATCH / design->predictors, 1) : 1;
    gs_status status = GS_OK;
    for (size_t done = 0; status == GS_OK && done < count; done += most) {
        size_t batch = gs_min(most, count - done);
        gs_arena arena = {0};
        void *vectors;
        status = narrow(design, batch, stored + done * gs_glm_stored_size(design), &arena, &vectors,
                        call);
        if (status == GS_OK)
            status = is_fused
                         ? forms(design)->totals(design, batch, vectors, totals + done * each, call)
                         : staged_totals(design, vectors, totals + done * each, call);
        if (status == GS_OK)
            status = gs_poll(call);
        gs_arena_free(&arena);
    }
    for (size_t i = 0; status == GS_OK && design->y_scale != 1 && i < count * each; i++)
        totals[i] *= design->y_scale * (i % each == GS_VALUE_TOTAL ? design->y_scale : 1);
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

gs_status gs_glm_products(const gs_glm_design *design, size_t count, const double *blocks,
                          bool wants_squares, double *result, gs_call *call) {
    size_t size = gs_dtypes[design->compute].size, block = design->columns + 1;
    gs_arena arena = {0};
    gs_buffer buffer = {0};
    void *narrowed = gs_arena_take(&arena, (count + GS_GLM_BATCH_PADDING) * block, size);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_allocate_rows(design, wants_squares ? 1 : count, &buffer, call);
    if (status == GS_OK) {
        gs_convert(gs_packed_run(blocks, GS_FLOAT64), count * block, design->compute, narrowed);
        status = forms(design)->products(
            design, &(gs_products_job){narrowed, count, wants_squares, &buffer}, call);
    }
    gs_stream stream = {0, buffer.bytes, size, widen_piece, &(widening){design->compute, result}};
    if (status == GS_OK)
        status = gs_buffer_consume(&buffer, &stream, call);
    gs_buffer_release(&buffer);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_row_weights(const gs_glm_design *design, const double *stored, bool wants_expected,
                             gs_buffer *weights, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, 1, weights, call));
    gs_arena arena = {0};
    void *vector;
    gs_status status = narrow(design, 1, stored, &arena, &vector, call);
    if (status == GS_OK)
        status = forms(design)->weights(design, vector, wants_expected, weights, call);
    gs_arena_free(&arena);
    return status;
}

/* Entry (i, j) goes to matrix[j * step + i], and for X'WX to its mirror too. */
static gs_status assemble(const gs_gram_job *job, size_t n, double *matrix, size_t step,
                          gs_call *call) {
    size_t side = job->side;
    for (size_t number = 0; number < job->count; number++) {
        gs_block_place place =
            gs_locate_block((uint32_t)number, (uint32_t)side, (uint32_t)job->vector_count);
        size_t top = place.row * side, left = place.column * side;
        const double *block = job->entries + number * side * side;
        for (size_t i = top; i < gs_min(top + side, n); i++)
            for (size_t j = left;
                 j < gs_min(left + side, job->vector_count ? job->vector_count : i + 1); j++) {
                matrix[j * step + i] = block[(i - top) * side + j - left];
                if (!job->vector_count)
                    matrix[i * step + j] = matrix[j * step + i];
            }
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static gs_status run_gram(const gs_glm_design *design, gs_gram_job job, double *matrix, size_t step,
                          gs_call *call) {
    job.side = forms(design)->gram_side(design, job.vector_count > 0);
    size_t n = design->columns + 1, down = gs_divide_up(n, job.side);
    job.count =
        job.vector_count ? down * gs_divide_up(job.vector_count, job.side) : down * (down + 1) / 2;
    gs_arena arena = {0};
    job.entries = gs_arena_doubles(&arena, job.count * job.side * job.side);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = forms(design)->gram(design, &job, call);
    if (status == GS_OK)
        status = assemble(&job, n, matrix, step, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_gram(const gs_glm_design *design, const gs_buffer *weights, double *matrix,
                      size_t step, gs_call *call) {
    return run_gram(design, (gs_gram_job){.weights = weights, .vectors = &nothing}, matrix, step,
                    call);
}

gs_status gs_glm_project(const gs_glm_design *design, const gs_buffer *vectors, size_t count,
                         double *blocks, gs_call *call) {
    gs_gram_job job = {.weights = &nothing, .vectors = vectors, .vector_count = count};
    return run_gram(design, job, blocks, design->columns + 1, call);
}
