/* Computes the sums and means of summary.h. */
#include "models/glm/data/summary.h"

#include <math.h>

static double trial_weight(const gs_row_data *row_data, size_t row) {
    return gs_is_active_row(row_data, row)
               ? gs_scaled_weight(row_data, row) * gs_data_or_one(row_data, GS_DATA_TRIALS, row)
               : 0;
}

/* The squared error of trials - y when each is rounded to float32, relative to the variance of that
 * count. */
static double failures_rounding(double y, double trials) {
    double failures = trials - y, error = ((double)(float)trials - (double)(float)y) - failures;
    return error == 0 ? 0 : error * error / fmax(failures, 1);
}

gs_offset_summary gs_summarise_offset(const gs_glm_design *design, const gs_row_data *row_data) {
    if (!row_data->total_offset)
        return (gs_offset_summary){0};
    size_t width = design->predictors;
    gs_offset_summary result = {.min = INFINITY, .max = -INFINITY};
    double total_weight = 0, exponentials = 0;
    for (size_t row = 0; row < design->rows; row++)
        for (size_t k = 0; trial_weight(row_data, row) > 0 && k < width; k++) {
            double offset = row_data->total_offset[row * width + k];
            total_weight += trial_weight(row_data, row);
            result.mean += trial_weight(row_data, row) * offset;
            result.min = offset < result.min ? offset : result.min;
            result.max = offset > result.max ? offset : result.max;
        }
    for (size_t row = 0; design->family->link == GS_LINK_LOG && row < design->rows; row++)
        if (trial_weight(row_data, row) > 0)
            exponentials +=
                trial_weight(row_data, row) * exp(row_data->total_offset[row] - result.max);
    if (total_weight == 0)
        return (gs_offset_summary){0};
    result.mean /= total_weight;
    result.log_mean_exp = result.max + log(exponentials / total_weight);
    return result;
}

static double sd_of_y(const gs_data_summary *summary, const gs_row_data *row_data, size_t rows) {
    double squares = 0;
    for (size_t row = 0; row < rows; row++) {
        double distance = row_data->values[GS_DATA_Y][row] - summary->mean_y;
        squares += gs_is_active_row(row_data, row)
                       ? gs_scaled_weight(row_data, row) * distance * distance
                       : 0;
    }
    return sqrt(squares / summary->total_weight);
}

/* The first active row whose count or trials are not whole, or `design->rows` if there is none. */
static size_t find_fractional_row(const gs_glm_design *design, const gs_row_data *row_data) {
    if (!design->family->distribution->is_count)
        return design->rows;
    size_t row = 0;
    for (; row < design->rows; row++) {
        double y = row_data->values[GS_DATA_Y][row],
               trials = gs_data_or_one(row_data, GS_DATA_TRIALS, row);
        /* A proportion times its trials is whole only up to rounding. */
        if (fabs(y - rint(y)) + fabs(trials - rint(trials)) > 1e-7 &&
            gs_is_active_row(row_data, row))
            break;
    }
    return row;
}

gs_status gs_summarise(gs_data_summary *summary, const gs_glm_design *design,
                       const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    gs_data_summary result = {.class_weights = gs_arena_doubles(arena, GS_GLM_MAX_CLASSES)};
    GS_TRY(gs_arena_check(arena, call));
    const double *y = row_data->values[GS_DATA_Y];
    const double *trials = gs_glm_is_single(design) ? row_data->values[GS_DATA_TRIALS] : NULL;
    bool has_classes = gs_has_classes(design->family);
    for (size_t row = 0; row < design->rows; row++) {
        if (!gs_is_active_row(row_data, row))
            continue;
        result.rows++;
        result.observations += gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row);
        result.total_weight += trial_weight(row_data, row);
        result.mean_y += gs_scaled_weight(row_data, row) * y[row];
        if (trials)
            result.count_rounding +=
                gs_scaled_weight(row_data, row) * failures_rounding(y[row], trials[row]);
        if (has_classes)
            result.class_weights[(size_t)y[row]] += gs_scaled_weight(row_data, row);
    }
    result.first_fractional_row = find_fractional_row(design, row_data);
    *summary = result;
    if (result.rows == 0)
        return GS_OK;
    result.mean_y /= result.total_weight;
    if (gs_needs_sd_y(design->family))
        result.sd_y = sd_of_y(&result, row_data, design->rows);
    result.offset = gs_summarise_offset(design, row_data);
    *summary = result;
    return gs_poll(call);
}

gs_status gs_require_rows(const gs_data_summary *summary, const gs_glm_design *design,
                          gs_call *call) {
    if (summary->rows > 0)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE, "every row has a weight of 0%s",
                   gs_has_trials(design->family) ? ", or no trials" : "");
}
