/* Maps a pass's vectors to dense vectors and effects, and its totals back. */
#include "models/glm/passes/levels.h"

#include <string.h>

#include "backend/cpu/threads.h"

enum { TASK_EFFECTS = 16 << 10 };

typedef struct {
    const gs_glm_design *design;
    gs_vector_list vectors;
    double inverse_scale;
    size_t blocks;
    void *piece;
    size_t first, count; /* the effects that `piece` holds */
} expansion;

static size_t vector_size(gs_vector_list vectors, size_t columns) {
    return vectors.blocks * (columns + 1) + vectors.aux_count;
}

static void expand_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const expansion e = *(const expansion *)context;
    size_t first = task * TASK_EFFECTS, columns = e.design->columns;
    size_t level = (e.first + first) / e.blocks, block = (e.first + first) % e.blocks;
    size_t vector = block / e.vectors.blocks, k = block % e.vectors.blocks;
    for (size_t at = first; at < gs_min(first + TASK_EFFECTS, e.count); at++) {
        const double *coef_block =
            e.vectors.values + vector * vector_size(e.vectors, columns) + k * (columns + 1);
        double effect = gs_level_effect(e.design->terms, coef_block, level) * e.inverse_scale;
        if (gs_glm_is_single(e.design))
            ((float *)e.piece)[at] = (float)effect;
        else
            ((double *)e.piece)[at] = effect;
        if (++k < e.vectors.blocks)
            continue;
        k = 0;
        if (++vector == e.vectors.count) {
            vector = 0;
            level++;
        }
    }
}

static gs_status expand_piece(void *context, void *piece, size_t offset, size_t bytes,
                              gs_call *call) {
    expansion *e = context;
    size_t size = gs_dtypes[e->design->compute].size;
    e->piece = piece;
    e->first = offset / size;
    e->count = bytes / size;
    return gs_parallel(gs_divide_up(e->count, TASK_EFFECTS), expand_task, e, call);
}

static void copy_dense(const gs_terms *terms, gs_vector_list vectors, double *dense) {
    const double *source = vectors.values;
    for (size_t i = 0; i < vectors.count; i++) {
        for (size_t k = 0; k < vectors.blocks; k++) {
            gs_dense_coefficients(terms, source, dense);
            source += terms->columns + 1;
            dense += terms->dense_count + 1;
        }
        for (size_t e = 0; e < vectors.aux_count; e++)
            *dense++ = *source++;
    }
}

gs_status gs_begin_split(gs_split_pass *pass, const gs_glm_design *design, gs_vector_list vectors,
                         double scale, gs_call *call) {
    *pass = (gs_split_pass){.view = gs_dense_view(design), .vectors = vectors.values};
    const gs_terms *terms = design->terms;
    if (!terms || vectors.count == 0)
        return GS_OK;
    double *dense =
        gs_arena_doubles(&pass->arena, vectors.count * vector_size(vectors, terms->dense_count));
    GS_TRY(gs_arena_check(&pass->arena, call));
    copy_dense(terms, vectors, dense);
    pass->vectors = dense;
    pass->view.levels = &pass->levels;

    size_t blocks = pass->levels.blocks = vectors.count * vectors.blocks,
           size = gs_dtypes[design->compute].size;
    gs_buffer *effects = &pass->levels.effects;
    GS_TRY(gs_buffer_allocate(effects, design->device,
                              gs_size_product(terms->levels, blocks * size), call));
    expansion e = {design, vectors, 1 / scale, blocks, NULL, 0, 0};
    return gs_buffer_produce(effects, &(gs_stream){0, effects->bytes, size, expand_piece, &e},
                             call);
}

void gs_end_split(gs_split_pass *pass) {
    gs_buffer_release(&pass->levels.effects);
    gs_arena_free(&pass->arena);
}

void gs_join_totals(const gs_glm_design *design, const gs_split_pass *pass,
                    const double *view_totals, double *totals) {
    const gs_level_arrays *levels = &pass->levels;
    for (size_t block = 0; block < levels->blocks;) {
        *totals++ = *view_totals++;
        for (size_t k = 0; k < design->predictors; k++, block++) {
            gs_join_sums(design->terms, view_totals, levels->gradients + block, levels->blocks,
                         totals);
            view_totals += pass->view.columns + 1;
            totals += design->columns + 1;
        }
        for (size_t e = 0; e < design->aux_count; e++)
            *totals++ = *view_totals++;
    }
}
