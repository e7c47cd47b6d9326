/* Copies and checks the row data, and derives the scaled weights and the total offset from it. */
#include "models/glm/data/row_data.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"

const char *const gs_data_names[GS_DATA_COUNT] = {"y",        "trials", "weights", "freq_weights",
                                                  "exposure", "offset"};

static double *take_rows(const gs_glm_design *design, size_t width, gs_arena *arena) {
    return gs_arena_doubles(arena, gs_size_product(design->tiles * GS_TILE_ROWS, width));
}

/* NULL if y is in the family's support, else the words that complete "y must be". */
static const char *broken_rule(const gs_glm_design *design, const gs_observation *row) {
    const gs_distribution *distribution = design->family->distribution;
    if (distribution->check_y)
        return distribution->check_y(row, design->row_parameter);
    if (!gs_has_classes(design->family))
        return NULL;
    bool is_class =
        row->y >= 0 && row->y < (double)gs_glm_classes(design) && row->y == floor(row->y);
    return is_class ? NULL : "the number of a class";
}

static bool has_zero_weight(const gs_row_data *row_data, size_t row) {
    return gs_data_or_one(row_data, GS_DATA_WEIGHTS, row) == 0 ||
           gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row) == 0;
}

/* What the scans of the rows in this file share. Some of them concern only the data `name`. */
typedef struct {
    const gs_glm_design *design;
    const gs_row_data *row_data;
    gs_data_name name;
    gs_run source;
} row_scan;

static size_t find_bad_y(const void *context, size_t row, size_t end) {
    const row_scan *scan = context;
    for (; row < end; row++) {
        gs_observation observation = gs_observation_at(scan->row_data, row);
        if (broken_rule(scan->design, &observation) || !isfinite(observation.y))
            break;
    }
    return row;
}

/* An inactive row may have an impossible y. But successes in zero trials are an error, unless the
 * row's weight is 0 too. */
static gs_status check_outcomes(gs_row_data *row_data, const gs_glm_design *design, gs_call *call) {
    size_t first;
    GS_TRY(gs_search_ranges(design->rows, find_bad_y,
                            &(row_scan){.design = design, .row_data = row_data}, &first, call));
    for (size_t row = first; row < design->rows; row++) {
        gs_observation observation = gs_observation_at(row_data, row);
        double y = observation.y;
        const char *rule = broken_rule(design, &observation);
        if (!rule && isfinite(y))
            continue;
        if (gs_row_has_flag(row_data, row, GS_ROW_INACTIVE) &&
            (!isfinite(y) || has_zero_weight(row_data, row))) {
            row_data->row_flags[row] |= GS_ROW_BAD_Y;
            /* A class is used as an index, so it must be valid. */
            if (gs_has_classes(design->family))
                row_data->values[GS_DATA_Y][row] = 0;
        } else
            return GS_FAIL(
                call, GS_ERROR_VALUE, "y must be %s for the %s family, but row %zu is %.15g", rule,
                gs_family_name(design->family), gs_row_number(row_data->row_numbers, row), y);
    }
    return GS_OK;
}

static gs_status refuse_value(gs_data_name name, double value, size_t row, gs_call *call) {
    const char *text = gs_data_names[name];
    if (!isfinite(value))
        return GS_FAIL(call, GS_ERROR_VALUE, "%s has %s in row %zu%s", text,
                       gs_name_non_finite(value), row, gs_non_finite_advice(value));
    if (fabs(value) > FLT_MAX && (value > 0 || name == GS_DATA_Y || name == GS_DATA_OFFSET))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "%s has %g in row %zu, which is too large for float32; use dtype='double'",
                       text, value, row);
    return GS_FAIL(call, GS_ERROR_VALUE, "%s must be %s, but row %zu is %.15g", text,
                   name == GS_DATA_EXPOSURE ? "above 0" : "0 or more", row, value);
}

static void copy_range(const void *context, size_t first, size_t end, void *unused) {
    (void)unused;
    const row_scan *scan = context;
    gs_convert(gs_run_from(scan->source, first), end - first, GS_FLOAT64,
               scan->row_data->values[scan->name] + first);
}

static gs_status copy_values(gs_row_data *row_data, const gs_glm_design *design, gs_data_name name,
                             gs_run source, gs_arena *arena, gs_call *call) {
    size_t width = gs_data_width(design, name);
    row_data->values[name] = take_rows(design, width, arena);
    GS_TRY(gs_arena_check(arena, call));
    return gs_scan_ranges(design->rows * width, copy_range,
                          &(row_scan){design, row_data, name, source}, NULL, 0, call);
}

static size_t find_inactive(const void *row_data, size_t row, size_t end) {
    while (row < end && !has_zero_weight(row_data, row) &&
           gs_data_or_one(row_data, GS_DATA_TRIALS, row) != 0)
        row++;
    return row;
}

static void flag_range(const void *context, size_t first, size_t end, void *unused) {
    (void)unused;
    const gs_row_data *row_data = context;
    for (size_t row = first; (row = find_inactive(row_data, row, end)) < end; row++)
        row_data->row_flags[row] = GS_ROW_INACTIVE;
}

static gs_status flag_inactive_rows(gs_row_data *row_data, const gs_glm_design *design,
                                    gs_arena *arena, gs_call *call) {
    size_t first;
    GS_TRY(gs_search_ranges(design->rows, find_inactive, row_data, &first, call));
    if (first == design->rows)
        return GS_OK;
    row_data->row_flags = gs_arena_alloc(arena, design->tiles, GS_TILE_ROWS);
    GS_TRY(gs_arena_check(arena, call));
    return gs_scan_ranges(design->rows, flag_range, row_data, NULL, 0, call);
}

static size_t find_bad_value(const void *context, size_t i, size_t end) {
    const row_scan *scan = context;
    gs_data_name name = scan->name;
    const double *values = scan->row_data->values[name];
    bool is_signed = name == GS_DATA_Y || name == GS_DATA_OFFSET;
    bool is_narrowed = gs_glm_is_single(scan->design) && (is_signed || name == GS_DATA_TRIALS);
    double max = is_narrowed ? FLT_MAX : DBL_MAX;
    double min = is_signed ? -max : name == GS_DATA_EXPOSURE ? DBL_TRUE_MIN : 0;
    while (i < end && ((values[i] >= min && values[i] <= max) ||
                       gs_row_has_flag(scan->row_data, i / gs_data_width(scan->design, name),
                                       GS_ROW_INACTIVE)))
        i++;
    return i;
}

static gs_status check_values(const gs_row_data *row_data, const gs_glm_design *design,
                              gs_data_name name, gs_call *call) {
    size_t width = gs_data_width(design, name), count = design->rows * width, i;
    GS_TRY(gs_search_ranges(count, find_bad_value, &(row_scan){design, row_data, .name = name}, &i,
                            call));
    return i == count ? GS_OK
                      : refuse_value(name, row_data->values[name][i],
                                     gs_row_number(row_data->row_numbers, i / width), call);
}

static void add_log_exposure(const void *context, size_t first, size_t end, void *unused) {
    (void)unused;
    const gs_row_data *row_data = context;
    const double *offset = row_data->values[GS_DATA_OFFSET];
    for (size_t row = first; row < end; row++)
        row_data->total_offset[row] =
            log(row_data->values[GS_DATA_EXPOSURE][row]) + (offset ? offset[row] : 0);
}

static gs_status find_total_offset(gs_row_data *row_data, const gs_glm_design *design,
                                   gs_arena *arena, gs_call *call) {
    row_data->total_offset = row_data->values[GS_DATA_OFFSET];
    if (!row_data->values[GS_DATA_EXPOSURE])
        return GS_OK;
    row_data->total_offset = take_rows(design, 1, arena);
    GS_TRY(gs_arena_check(arena, call));
    return gs_scan_ranges(design->rows, add_log_exposure, row_data, NULL, 0, call);
}

double gs_weight_unit(double mean) {
    return exp2(round(log2(mean)));
}

typedef struct {
    double mean; /* the range's share of the mean over all the rows */
    double used;
} weight_sums;

static void multiply_weights(const void *context, size_t first, size_t end, void *result) {
    const row_scan *scan = context;
    const gs_row_data *row_data = scan->row_data;
    weight_sums sums = {0};
    for (size_t row = first; row < end; row++) {
        if (gs_row_has_flag(row_data, row, GS_ROW_INACTIVE))
            continue;
        double product = row_data->scaled_weights[row] =
            gs_data_or_one(row_data, GS_DATA_WEIGHTS, row) *
            gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row);
        sums.mean += product / (double)scan->design->rows;
        sums.used += product > 0;
    }
    *(weight_sums *)result = sums;
}

static void divide_weights(const void *context, size_t first, size_t end, void *unused) {
    (void)unused;
    const gs_row_data row_data = *(const gs_row_data *)context;
    for (size_t row = first; row < end; row++)
        row_data.scaled_weights[row] /= row_data.weight_unit;
}

static gs_status find_scaled_weights(gs_row_data *row_data, const gs_glm_design *design,
                                     gs_arena *arena, gs_call *call) {
    row_data->scaled_weights = take_rows(design, 1, arena);
    weight_sums *sums = gs_arena_alloc(arena, gs_range_count(design->rows), sizeof *sums);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_scan_ranges(design->rows, multiply_weights,
                          &(row_scan){.design = design, .row_data = row_data}, sums, sizeof *sums,
                          call));
    double mean = 0, used = 0;
    for (size_t range = 0; range < gs_range_count(design->rows); range++) {
        mean += sums[range].mean;
        used += sums[range].used;
    }
    if (used == 0)
        return GS_OK;
    if (!isnormal(mean))
        return GS_FAIL(call, GS_ERROR_VALUE, "the weights are too large or too small for float64");
    row_data->weight_unit = gs_weight_unit(mean * ((double)design->rows / used));
    return gs_scan_ranges(design->rows, divide_weights, row_data, NULL, 0, call);
}

gs_status gs_row_data_init(gs_row_data *row_data, const gs_glm_design *design,
                           const gs_run *const *sources, const int64_t *row_numbers,
                           gs_arena *arena, gs_call *call) {
    *row_data = (gs_row_data){.weight_unit = 1};
    if (row_numbers) {
        int64_t *copy = gs_arena_alloc_raw(arena, design->rows, sizeof *copy);
        GS_TRY(gs_arena_check(arena, call));
        row_data->row_numbers = memcpy(copy, row_numbers, design->rows * sizeof *copy);
    }
    GS_TRY(copy_values(row_data, design, GS_DATA_Y, *sources[GS_DATA_Y], arena, call));
    for (gs_data_name name = GS_DATA_Y + 1; name < GS_DATA_COUNT; name++)
        if (sources[name])
            GS_TRY(copy_values(row_data, design, name, *sources[name], arena, call));
    if (sources[GS_DATA_WEIGHTS] || sources[GS_DATA_FREQUENCIES] || sources[GS_DATA_TRIALS])
        GS_TRY(flag_inactive_rows(row_data, design, arena, call));
    for (gs_data_name name = 0; name < GS_DATA_COUNT; name++)
        if (sources[name])
            GS_TRY(check_values(row_data, design, name, call));
    GS_TRY(check_outcomes(row_data, design, call));
    if (sources[GS_DATA_WEIGHTS] || sources[GS_DATA_FREQUENCIES])
        GS_TRY(find_scaled_weights(row_data, design, arena, call));
    return find_total_offset(row_data, design, arena, call);
}

gs_status gs_row_data_replace_offset(gs_row_data *row_data, const gs_glm_design *design,
                                     gs_run offset, gs_arena *arena, gs_call *call) {
    GS_TRY(copy_values(row_data, design, GS_DATA_OFFSET, offset, arena, call));
    GS_TRY(check_values(row_data, design, GS_DATA_OFFSET, call));
    return find_total_offset(row_data, design, arena, call);
}

gs_row_data gs_row_data_from(gs_row_data row_data, const gs_glm_design *design, size_t first) {
    for (gs_data_name name = 0; name < GS_DATA_COUNT; name++)
        if (row_data.values[name])
            row_data.values[name] += first * gs_data_width(design, name);
    if (row_data.scaled_weights)
        row_data.scaled_weights += first;
    if (row_data.folds)
        row_data.folds += first;
    if (row_data.row_flags)
        row_data.row_flags += first;
    if (row_data.total_offset)
        row_data.total_offset += first * design->predictors;
    row_data.first_row += first;
    return row_data;
}
