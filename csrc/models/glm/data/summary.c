/* Computes the sums and means of summary.h. */
#include "models/glm/data/summary.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"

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

typedef struct {
    const gs_glm_design *design;
    const gs_row_data *row_data;
    double centre; /* for a scan that subtracts one */
} row_scan;

/* Runs a scan whose result is `count` sums, and adds up those of the ranges in `sums`. */
static gs_status sum_rows(row_scan scan, gs_range_scan *add, size_t count, double *sums,
                          gs_call *call) {
    size_t ranges = gs_range_count(scan.design->rows);
    gs_arena arena = {0};
    double *partials = gs_arena_doubles(&arena, ranges * count);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status =
            gs_scan_ranges(scan.design->rows, add, &scan, partials, count * sizeof *partials, call);
    for (size_t range = 0; status == GS_OK && range < ranges; range++)
        for (size_t i = 0; i < count; i++)
            sums[i] += partials[range * count + i];
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    double total_weight, sum, min, max;
} offset_sums;

static void add_offsets(const void *context, size_t first, size_t end, void *result) {
    const row_scan *scan = context;
    size_t width = scan->design->predictors;
    offset_sums sums = {.min = INFINITY, .max = -INFINITY};
    for (size_t row = first; row < end; row++) {
        double weight = trial_weight(scan->row_data, row);
        for (size_t k = 0; weight > 0 && k < width; k++) {
            double offset = scan->row_data->total_offset[row * width + k];
            sums.total_weight += weight;
            sums.sum += weight * offset;
            sums.min = offset < sums.min ? offset : sums.min;
            sums.max = offset > sums.max ? offset : sums.max;
        }
    }
    *(offset_sums *)result = sums;
}

static void add_exponentials(const void *context, size_t first, size_t end, void *result) {
    const row_scan *scan = context;
    double sum = 0;
    for (size_t row = first; row < end; row++)
        if (trial_weight(scan->row_data, row) > 0)
            sum += trial_weight(scan->row_data, row) *
                   exp(scan->row_data->total_offset[row] - scan->centre);
    *(double *)result = sum;
}

gs_status gs_summarise_offset(gs_offset_summary *summary, const gs_glm_design *design,
                              const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    *summary = (gs_offset_summary){0};
    if (!row_data->total_offset)
        return GS_OK;
    size_t ranges = gs_range_count(design->rows);
    offset_sums *partials = gs_arena_alloc(arena, ranges, sizeof *partials),
                all = {.min = INFINITY, .max = -INFINITY};
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_scan_ranges(design->rows, add_offsets, &(row_scan){design, row_data, 0}, partials,
                          sizeof all, call));
    for (const offset_sums *more = partials; more < partials + ranges; more++)
        all = (offset_sums){all.total_weight + more->total_weight, all.sum + more->sum,
                            fmin(all.min, more->min), fmax(all.max, more->max)};
    if (all.total_weight == 0)
        return GS_OK;
    double exponentials = 0;
    if (design->family->link == GS_LINK_LOG)
        GS_TRY(sum_rows((row_scan){design, row_data, all.max}, add_exponentials, 1, &exponentials,
                        call));
    *summary =
        (gs_offset_summary){all.sum / all.total_weight,
                            all.max + log(exponentials / all.total_weight), all.min, all.max};
    return GS_OK;
}

static void add_squares(const void *context, size_t first, size_t end, void *result) {
    const row_scan *scan = context;
    const gs_row_data *row_data = scan->row_data;
    double squares = 0;
    for (size_t row = first; row < end; row++) {
        double distance = row_data->values[GS_DATA_Y][row] - scan->centre;
        squares += gs_is_active_row(row_data, row)
                       ? gs_scaled_weight(row_data, row) * distance * distance
                       : 0;
    }
    *(double *)result = squares;
}

/* Finds an active row whose count or trials are not whole. */
static size_t find_fractional_row(const void *context, size_t row, size_t end) {
    const gs_row_data *row_data = context;
    for (; row < end; row++) {
        double y = row_data->values[GS_DATA_Y][row],
               trials = gs_data_or_one(row_data, GS_DATA_TRIALS, row);
        /* A proportion times its trials is whole only up to rounding. */
        if (fabs(y - rint(y)) + fabs(trials - rint(trials)) > 1e-7 &&
            gs_is_active_row(row_data, row))
            break;
    }
    return row;
}

/* The sums of add_outcomes. A weight for each class follows them. */
enum { ROWS, OBSERVATIONS, TOTAL_WEIGHT, SUM_Y, COUNT_ROUNDING, CLASS_WEIGHTS };

static void add_outcomes(const void *context, size_t first, size_t end, void *result) {
    const row_scan *scan = context;
    const gs_row_data *row_data = scan->row_data;
    const double *y = row_data->values[GS_DATA_Y];
    const double *trials = gs_glm_is_single(scan->design) ? row_data->values[GS_DATA_TRIALS] : NULL;
    size_t classes = gs_glm_classes(scan->design);
    double sums[CLASS_WEIGHTS] = {0}, class_weights[GS_GLM_MAX_CLASSES] = {0};
    for (size_t row = first; row < end; row++) {
        if (!gs_is_active_row(row_data, row))
            continue;
        sums[ROWS]++;
        sums[OBSERVATIONS] += gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row);
        sums[TOTAL_WEIGHT] += trial_weight(row_data, row);
        sums[SUM_Y] += gs_scaled_weight(row_data, row) * y[row];
        if (trials)
            sums[COUNT_ROUNDING] +=
                gs_scaled_weight(row_data, row) * failures_rounding(y[row], trials[row]);
        if (classes)
            class_weights[(size_t)y[row]] += gs_scaled_weight(row_data, row);
    }
    memcpy(result, sums, sizeof sums);
    memcpy((double *)result + CLASS_WEIGHTS, class_weights, classes * sizeof *class_weights);
}

gs_status gs_summarise(gs_data_summary *summary, const gs_glm_design *design,
                       const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    double *sums = gs_arena_doubles(arena, CLASS_WEIGHTS + GS_GLM_MAX_CLASSES);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(sum_rows((row_scan){design, row_data, 0}, add_outcomes,
                    CLASS_WEIGHTS + gs_glm_classes(design), sums, call));
    *summary = (gs_data_summary){.rows = sums[ROWS],
                                 .observations = sums[OBSERVATIONS],
                                 .total_weight = sums[TOTAL_WEIGHT],
                                 .class_weights = sums + CLASS_WEIGHTS,
                                 .count_rounding = sums[COUNT_ROUNDING],
                                 .first_fractional_row = design->rows};
    if (summary->rows == 0)
        return GS_OK;
    if (design->family->distribution->is_count)
        GS_TRY(gs_search_ranges(design->rows, find_fractional_row, row_data,
                                &summary->first_fractional_row, call));
    summary->mean_y = sums[SUM_Y] / summary->total_weight;
    double squares = 0;
    if (gs_needs_sd_y(design->family))
        GS_TRY(sum_rows((row_scan){design, row_data, summary->mean_y}, add_squares, 1, &squares,
                        call));
    summary->sd_y = sqrt(squares / summary->total_weight);
    return gs_summarise_offset(&summary->offset, design, row_data, arena, call);
}

gs_status gs_require_rows(const gs_data_summary *summary, const gs_glm_design *design,
                          gs_call *call) {
    if (summary->rows > 0)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE, "every row has a weight of 0%s",
                   gs_has_trials(design->family) ? ", or no trials" : "");
}
