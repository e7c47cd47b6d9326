#include "models/glm/shards/message.h"

#include <math.h>
#include <string.h>

/* A question is these, the frame, the vectors, and the hat's blocks. */
enum {
    KIND,
    COUNT,
    INFORMATION,
    WITH_SHAPE,
    LEVERAGE_POWER,
    HAT_COUNT,
    PROBE,
    SKIPS_EXACT_ROWS,
    IS_SAMPLED,
    CENTRE,
    SETTING,
    HEADER
};

void gs_frame_write(const gs_glm *model, double *frame) {
    frame[0] = model->sides.weight_unit;
    for (size_t j = 0; j < model->design.columns; j++) {
        frame[1 + 2 * j] = model->scaling[j].centre;
        frame[2 + 2 * j] = model->scaling[j].scale;
    }
}

static size_t vectors_size(const gs_glm_design *design, const gs_query *query) {
    return query->count * gs_glm_stored_size(design);
}

size_t gs_question_size(const gs_glm_design *design, const gs_query *query) {
    return HEADER + gs_frame_size(design) + vectors_size(design, query) +
           query->hat.count * (design->columns + 1);
}

void gs_question_write(const gs_glm *model, const gs_query *query, double *question) {
    const gs_glm_design *design = &model->design;
    question[KIND] = query->kind;
    question[COUNT] = (double)query->count;
    question[INFORMATION] = query->information;
    question[WITH_SHAPE] = query->with_shape;
    question[LEVERAGE_POWER] = query->leverage_power;
    question[HAT_COUNT] = (double)query->hat.count;
    question[PROBE] = query->probe;
    question[SKIPS_EXACT_ROWS] = query->skips_exact_rows;
    question[IS_SAMPLED] = query->is_sampled;
    question[CENTRE] = query->centre;
    question[SETTING] = design->setting;
    gs_frame_write(model, question + HEADER);
    double *vectors = question + HEADER + gs_frame_size(design);
    if (query->count)
        memcpy(vectors, query->stored, vectors_size(design, query) * sizeof *vectors);
    if (query->hat.count)
        memcpy(vectors + vectors_size(design, query), query->hat.blocks,
               query->hat.count * (design->columns + 1) * sizeof *vectors);
}

static bool read_header(const double *numbers, size_t size, gs_query *query) {
    const double most[] = {[KIND] = GS_QUERY_KINDS - 1, [COUNT] = (double)size,
                           [INFORMATION] = GS_GEOMETRY, [WITH_SHAPE] = 1,
                           [LEVERAGE_POWER] = 2,        [HAT_COUNT] = (double)size,
                           [PROBE] = UINT32_MAX};
    for (size_t i = 0; i < GS_COUNT(most); i++)
        if (size < HEADER || !(numbers[i] >= 0 && numbers[i] <= most[i]))
            return false;
    *query = (gs_query){.kind = (gs_query_kind)numbers[KIND],
                        .count = (size_t)numbers[COUNT],
                        .information = (gs_information_kind)numbers[INFORMATION],
                        .with_shape = numbers[WITH_SHAPE] > 0,
                        .leverage_power = (int)numbers[LEVERAGE_POWER],
                        .hat.count = (size_t)numbers[HAT_COUNT],
                        .centre = numbers[CENTRE],
                        .probe = (uint32_t)numbers[PROBE],
                        .skips_exact_rows = numbers[SKIPS_EXACT_ROWS] > 0,
                        .is_sampled = numbers[IS_SAMPLED] > 0};
    return true;
}

static bool suits(const gs_query *query, const gs_family *family) {
    bool is_matrix = query->kind == GS_MATRIX || query->kind == GS_TRIANGLE;
    bool is_geometry = query->information == GS_GEOMETRY;
    bool needs_numbers = query->kind == GS_PEARSON || query->leverage_power;
    size_t vectors = query->probe || (!is_geometry && query->kind != GS_EXCESS);
    return (query->kind == GS_TOTALS || query->count == vectors) && (is_matrix || !is_geometry) &&
           !(needs_numbers && gs_has_classes(family)) &&
           (query->kind != GS_FIRTH || gs_has_firth(family)) &&
           (query->kind != GS_SHAPE || gs_has_aux_in_deviance(family));
}

gs_status gs_question_read(const gs_glm *part, const double *numbers, size_t size,
                           gs_question *question, gs_call *call) {
    const gs_glm_design *design = &part->design;
    gs_query *query = &question->query;
    if (!read_header(numbers, size, query) || !suits(query, design->family) ||
        size != gs_question_size(design, query))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "the question is not for this model; every worker needs the client's "
                       "version of gpustat");
    question->setting = numbers[SETTING];
    question->frame = numbers + HEADER;
    query->stored = question->frame + gs_frame_size(design);
    query->hat.blocks = query->stored + vectors_size(design, query);
    return GS_OK;
}
