#include "models/glm/passes.h"

#include "array/convert.h"
#include "base/arena.h"
#include "models/glm/forms.h"

static const gs_glm_forms *forms(const gs_glm_design *design) {
    return design->device->opencl ? &gs_glm_opencl_forms : &gs_glm_cpu_forms;
}

static gs_status narrow(const gs_glm_design *design, size_t count, const double *coefficients,
                        gs_arena *arena, void **narrowed, gs_call *call) {
    *narrowed = gs_arena_take(arena, count + GS_GLM_BATCH_PADDING, gs_glm_vector_bytes(design));
    GS_TRY(gs_arena_check(arena, call));
    gs_convert(gs_packed_run(coefficients, GS_FLOAT64), count * (design->columns + 1),
               design->compute, *narrowed);
    return GS_OK;
}

gs_status gs_glm_totals(const gs_glm_design *design, size_t count, const double *coefficients,
                        double *totals, gs_call *call) {
    gs_status status = GS_OK;
    for (size_t done = 0; status == GS_OK && done < count; done += GS_GLM_MOST_BATCH) {
        size_t batch = gs_min(GS_GLM_MOST_BATCH, count - done);
        gs_arena arena = {0};
        void *narrowed;
        status = narrow(design, batch, coefficients + done * (design->columns + 1), &arena,
                        &narrowed, call);
        if (status == GS_OK)
            status = forms(design)->totals(design, batch, narrowed,
                                           totals + done * gs_glm_total_count(design), call);
        gs_arena_free(&arena);
    }
    return status;
}

/* The caller releases `result`, whatever the status. */
static gs_status row_terms(const gs_glm_design *design, const double *coefficients,
                           bool wants_weight, gs_buffer *result, gs_call *call) {
    GS_TRY(gs_glm_allocate_rows(design, result, call));
    gs_arena arena = {0};
    void *narrowed;
    gs_status status = narrow(design, 1, coefficients, &arena, &narrowed, call);
    if (status == GS_OK)
        status = forms(design)->rows(design, narrowed, wants_weight, result, call);
    gs_arena_free(&arena);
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

gs_status gs_glm_scores(const gs_glm_design *design, const double *coefficients, double *scores,
                        gs_call *call) {
    gs_buffer result;
    gs_status status = row_terms(design, coefficients, false, &result, call);
    size_t size = gs_dtypes[design->compute].size;
    gs_stream stream = {0, design->rows * size, size, widen_piece,
                        &(widening){design->compute, scores}};
    if (status == GS_OK)
        status = gs_buffer_consume(&result, &stream, call);
    gs_buffer_release(&result);
    return status;
}

static gs_status assemble(const gs_gram_blocks *blocks, size_t n, double *matrix, gs_call *call) {
    size_t side = blocks->side;
    for (size_t number = 0; number < blocks->count; number++) {
        gs_block_place place = gs_locate_block((uint32_t)number);
        size_t top = place.row * side, left = place.column * side;
        const double *block = blocks->entries + number * side * side;
        for (size_t i = top; i < gs_min(top + side, n); i++)
            for (size_t j = left; j < gs_min(left + side, i + 1); j++)
                matrix[i * n + j] = matrix[j * n + i] = block[(i - top) * side + j - left];
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

gs_status gs_glm_information(const gs_glm_design *design, const double *coefficients,
                             double *matrix, gs_call *call) {
    size_t n = design->columns + 1, side = forms(design)->gram_side(design);
    size_t across = gs_divide_up(n, side);
    gs_arena arena = {0};
    gs_gram_blocks blocks = {side, across * (across + 1) / 2, NULL};
    blocks.entries = gs_arena_doubles(&arena, blocks.count * side * side);
    gs_buffer weights = {0};
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = row_terms(design, coefficients, true, &weights, call);
    if (status == GS_OK)
        status = forms(design)->gram(design, &weights, &blocks, call);
    if (status == GS_OK)
        status = assemble(&blocks, n, matrix, call);
    gs_buffer_release(&weights);
    gs_arena_free(&arena);
    return status;
}
