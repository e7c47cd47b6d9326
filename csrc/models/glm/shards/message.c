/* Encodes a query as a message, and decodes and validates it. */
#include "models/glm/shards/message.h"

#include <math.h>
#include <string.h>

#include "models/glm/folds.h"

/* A message is this header, the standardization, the query's vectors, the coefficient blocks of
 * its `hat`, its subsets, and its selection. */
enum {
    KIND,
    COUNT,
    INFORMATION,
    WITH_AUX,
    LEVERAGE_POWER,
    HAT_COUNT,
    PROBE,
    SELECTED_COUNT,
    HAS_SUBSETS,
    SKIPS_EXACT_ROWS,
    USES_SUBSAMPLE,
    CENTRE,
    ROW_PARAMETER,
    HEADER
};

void gs_standardization_write(const gs_glm *model, double *standardization) {
    standardization[0] = model->row_data.weight_unit;
    for (size_t j = 0; j < model->design.columns; j++) {
        standardization[1 + 2 * j] = model->scaling[j].centre;
        standardization[2 + 2 * j] = model->scaling[j].scale;
    }
}

static size_t vectors_size(const gs_glm_design *design, const gs_query *query) {
    return query->count * gs_glm_standardized_size(design);
}

size_t gs_message_size(const gs_glm_design *design, const gs_query *query) {
    return HEADER + gs_standardization_size(design) + vectors_size(design, query) +
           query->hat.count * (design->columns + 1) + (query->subsets ? query->count : 0) +
           query->selection.count;
}

static double *append(double *end, const double *values, size_t count) {
    if (values)
        memcpy(end, values, count * sizeof *end);
    return values ? end + count : end;
}

void gs_message_write(const gs_glm *model, const gs_query *query, double *numbers) {
    const gs_glm_design *design = &model->design;
    numbers[KIND] = query->kind;
    numbers[COUNT] = (double)query->count;
    numbers[INFORMATION] = query->information;
    numbers[WITH_AUX] = query->with_aux;
    numbers[LEVERAGE_POWER] = query->leverage_power;
    numbers[HAT_COUNT] = (double)query->hat.count;
    numbers[PROBE] = query->probe;
    numbers[SELECTED_COUNT] = (double)query->selection.count;
    numbers[HAS_SUBSETS] = query->subsets != NULL;
    numbers[SKIPS_EXACT_ROWS] = query->skips_exact_rows;
    numbers[USES_SUBSAMPLE] = query->uses_subsample;
    numbers[CENTRE] = query->centre;
    numbers[ROW_PARAMETER] = design->row_parameter;
    gs_standardization_write(model, numbers + HEADER);
    double *end = numbers + HEADER + gs_standardization_size(design);
    end = append(end, query->standardized, vectors_size(design, query));
    end = append(end, query->hat.coef_blocks, query->hat.count * (design->columns + 1));
    end = append(end, query->subsets, query->count);
    append(end, query->selection.columns, query->selection.count);
}

static bool read_header(const double *numbers, size_t size, gs_query *query) {
    const double max_values[] = {[KIND] = GS_QUERY_KINDS - 1, [COUNT] = (double)size,
                                 [INFORMATION] = GS_GRAM,     [WITH_AUX] = 1,
                                 [LEVERAGE_POWER] = 2,        [HAT_COUNT] = (double)size,
                                 [PROBE] = UINT32_MAX,        [SELECTED_COUNT] = (double)size};
    for (size_t i = 0; i < GS_COUNT(max_values); i++)
        if (size < HEADER || !(numbers[i] >= 0 && numbers[i] <= max_values[i]))
            return false;
    *query = (gs_query){.kind = (gs_query_kind)numbers[KIND],
                        .count = (size_t)numbers[COUNT],
                        .information = (gs_information_kind)numbers[INFORMATION],
                        .subsets = numbers[HAS_SUBSETS] > 0 ? numbers : NULL, /* located later */
                        .selection.count = (size_t)numbers[SELECTED_COUNT],
                        .with_aux = numbers[WITH_AUX] > 0,
                        .leverage_power = (int)numbers[LEVERAGE_POWER],
                        .hat.count = (size_t)numbers[HAT_COUNT],
                        .centre = numbers[CENTRE],
                        .probe = (uint32_t)numbers[PROBE],
                        .skips_exact_rows = numbers[SKIPS_EXACT_ROWS] > 0,
                        .uses_subsample = numbers[USES_SUBSAMPLE] > 0};
    return true;
}

static bool is_valid_for(const gs_query *query, const gs_family *family) {
    bool is_plain_matrix = query->kind == GS_INFORMATION && query->information <= GS_EXPECTED;
    bool are_moments = query->kind == GS_CURVATURE_MOMENTS;
    if ((query->selection.count && !is_plain_matrix) ||
        (query->subsets && !is_plain_matrix && !are_moments && query->kind != GS_TOTALS) ||
        (query->information == GS_WEIGHTED_GRAM && !are_moments))
        return false;
    if (gs_asks_curvature(query))
        return query->count == (query->kind == GS_CURVATURE_PRODUCT ? 2U : 1U) && !query->probe &&
               (query->information != GS_SCORE_PRODUCTS ||
                (query->kind == GS_CURVATURE_PRODUCT && !gs_has_classes(family)));
    if (query->kind == GS_EVENT_COUNTS)
        return query->count == 0 && query->information == GS_OBSERVED && !gs_has_classes(family);
    bool is_matrix = query->kind == GS_INFORMATION || query->kind == GS_R_FACTOR;
    bool is_gram = query->information == GS_GRAM;
    bool needs_numeric_y = query->kind == GS_PEARSON || query->leverage_power;
    size_t vectors = query->probe || (!is_gram && query->kind != GS_RESIDUAL_PRODUCT);
    return (query->kind == GS_TOTALS || query->count == vectors) && (is_matrix || !is_gram) &&
           !(needs_numeric_y && gs_has_classes(family)) &&
           (query->kind != GS_FIRTH || gs_has_firth(family)) &&
           (query->kind != GS_AUX_DERIVATIVES || gs_has_aux_in_deviance(family));
}

/* Points the message into an array of the right size. Returns false if its lists are not valid. */
static bool locate_parts(const gs_glm_design *design, const double *numbers, gs_message *message) {
    gs_query *query = &message->query;
    message->row_parameter = numbers[ROW_PARAMETER];
    message->standardization = numbers + HEADER;
    query->standardized = message->standardization + gs_standardization_size(design);
    query->hat.coef_blocks = query->standardized + vectors_size(design, query);
    const double *lists = query->hat.coef_blocks + query->hat.count * (design->columns + 1);
    query->subsets = query->subsets ? lists : NULL;
    query->selection.columns = query->subsets ? lists + query->count : lists;
    bool is_valid = query->selection.count <= gs_min(design->columns, GS_GLM_MAX_COLUMNS);
    for (size_t i = 0; query->subsets && i < query->count; i++)
        is_valid &= fabs(query->subsets[i]) <= GS_MAX_FOLDS;
    for (size_t j = 0; j < query->selection.count; j++)
        is_valid &= query->selection.columns[j] >= 0 &&
                    query->selection.columns[j] < (double)design->columns;
    return is_valid;
}

gs_status gs_message_read(const gs_glm *shard, const double *numbers, size_t size,
                          gs_message *message, gs_call *call) {
    const gs_glm_design *design = &shard->design;
    gs_query *query = &message->query;
    if (!read_header(numbers, size, query) || !is_valid_for(query, design->family) ||
        size != gs_message_size(design, query) || !locate_parts(design, numbers, message))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "the message is not for this model; every worker needs the client's "
                       "version of gpustat");
    return GS_OK;
}
