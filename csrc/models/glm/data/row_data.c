/* Copies and checks the row data, and derives the scaled weights and the total offset from it. */
#include "models/glm/data/row_data.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "backend/cpu/threads.h"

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

enum { TASK_ROWS = 32 << 10 };

typedef struct {
    const gs_glm_design *design;
    const gs_row_data *row_data;
    atomic_bool has_bad_y;
} outcome_scan;

static void scan_outcomes(void *context, size_t task, size_t worker) {
    (void)worker;
    outcome_scan *scan = context;
    size_t end = gs_min((task + 1) * TASK_ROWS, scan->design->rows);
    bool has_bad_y = false;
    for (size_t row = task * TASK_ROWS; row < end; row++) {
        gs_observation observation = gs_observation_at(scan->row_data, row);
        has_bad_y |= broken_rule(scan->design, &observation) || !isfinite(observation.y);
    }
    if (has_bad_y)
        scan->has_bad_y = true;
}

/* An inactive row may have an impossible y. But successes in zero trials are an error, unless the
 * row's weight is 0 too. */
static gs_status check_outcomes(gs_row_data *row_data, const gs_glm_design *design, gs_call *call) {
    /* A parallel scan usually shows that there is nothing to flag or report. */
    outcome_scan scan = {design, row_data, false};
    GS_TRY(gs_parallel(gs_divide_up(design->rows, TASK_ROWS), scan_outcomes, &scan, call));
    for (size_t row = 0; scan.has_bad_y && row < design->rows; row++) {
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

static gs_status copy_values(gs_row_data *row_data, const gs_glm_design *design, gs_data_name name,
                             gs_run source, gs_arena *arena, gs_call *call) {
    size_t width = gs_data_width(design, name);
    row_data->values[name] = take_rows(design, width, arena);
    GS_TRY(gs_arena_check(arena, call));
    gs_convert(source, design->rows * width, GS_FLOAT64, row_data->values[name]);
    return gs_poll(call);
}

static gs_status flag_inactive_rows(gs_row_data *row_data, const gs_glm_design *design,
                                    gs_arena *arena, gs_call *call) {
    for (size_t row = 0; row < design->rows; row++) {
        if (!has_zero_weight(row_data, row) && gs_data_or_one(row_data, GS_DATA_TRIALS, row) != 0)
            continue;
        if (!row_data->row_flags) {
            row_data->row_flags = gs_arena_alloc(arena, design->tiles, GS_TILE_ROWS);
            GS_TRY(gs_arena_check(arena, call));
        }
        row_data->row_flags[row] = GS_ROW_INACTIVE;
    }
    return GS_OK;
}

static gs_status check_values(const gs_row_data *row_data, const gs_glm_design *design,
                              gs_data_name name, gs_call *call) {
    size_t width = gs_data_width(design, name), count = design->rows * width;
    const double *values = row_data->values[name];
    bool is_signed = name == GS_DATA_Y || name == GS_DATA_OFFSET;
    bool is_narrowed = gs_glm_is_single(design) && (is_signed || name == GS_DATA_TRIALS);
    double max = is_narrowed ? FLT_MAX : DBL_MAX;
    double min = is_signed ? -max : name == GS_DATA_EXPOSURE ? DBL_TRUE_MIN : 0;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= min && values[i] <= max) &&
            !gs_row_has_flag(row_data, i / width, GS_ROW_INACTIVE))
            return refuse_value(name, values[i], gs_row_number(row_data->row_numbers, i / width),
                                call);
    return gs_poll(call);
}

static gs_status find_total_offset(gs_row_data *row_data, const gs_glm_design *design,
                                   gs_arena *arena, gs_call *call) {
    const double *offset = row_data->values[GS_DATA_OFFSET],
                 *exposure = row_data->values[GS_DATA_EXPOSURE];
    row_data->total_offset =
        exposure ? take_rows(design, 1, arena) : row_data->values[GS_DATA_OFFSET];
    GS_TRY(gs_arena_check(arena, call));
    for (size_t row = 0; exposure && row < design->rows; row++)
        row_data->total_offset[row] = log(exposure[row]) + (offset ? offset[row] : 0);
    return GS_OK;
}

double gs_weight_unit(double mean) {
    return exp2(round(log2(mean)));
}

static gs_status find_scaled_weights(gs_row_data *row_data, const gs_glm_design *design,
                                     gs_arena *arena, gs_call *call) {
    double *products = row_data->scaled_weights = take_rows(design, 1, arena), mean = 0, used = 0;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t row = 0; row < design->rows; row++) {
        if (gs_row_has_flag(row_data, row, GS_ROW_INACTIVE))
            continue;
        products[row] = gs_data_or_one(row_data, GS_DATA_WEIGHTS, row) *
                        gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row);
        mean += products[row] / (double)design->rows;
        used += products[row] > 0;
    }
    if (used == 0)
        return GS_OK;
    if (!isnormal(mean))
        return GS_FAIL(call, GS_ERROR_VALUE, "the weights are too large or too small for float64");
    row_data->weight_unit = gs_weight_unit(mean * ((double)design->rows / used));
    for (size_t row = 0; row < design->rows; row++)
        products[row] /= row_data->weight_unit;
    return GS_OK;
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
    if (row_data.row_flags)
        row_data.row_flags += first;
    if (row_data.total_offset)
        row_data.total_offset += first * design->predictors;
    row_data.first_row += first;
    return row_data;
}
