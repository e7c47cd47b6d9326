#include "models/glm/data/row_data.h"

#include <float.h>
#include <math.h>
#include <string.h>

const char *const gs_side_names[GS_SIDE_COUNT] = {"y",        "trials", "weights", "freq_weights",
                                                  "exposure", "offset"};

static double *take_rows(const gs_glm_design *design, size_t width, gs_arena *arena) {
    return gs_arena_doubles(arena, gs_size_product(design->tiles * GS_TILE_ROWS, width));
}

/* NULL if y is possible, else the words that complete "y must be". */
static const char *outcome_rule(const gs_glm_design *design, gs_observation row) {
    const gs_distribution *distribution = design->family->distribution;
    if (distribution->check_y)
        return distribution->check_y(row, design->setting);
    if (!gs_has_classes(design->family))
        return NULL;
    bool is_class = row.y >= 0 && row.y < (double)gs_glm_classes(design) && row.y == floor(row.y);
    return is_class ? NULL : "the number of a class";
}

static bool is_weightless(const gs_sides *sides, size_t row) {
    return gs_side_or_one(sides, GS_SIDE_WEIGHTS, row) == 0 ||
           gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row) == 0;
}

/* Successes in no trials are a mistake, unless the row has no weight either. */
static gs_status check_outcomes(gs_sides *sides, const gs_glm_design *design, gs_call *call) {
    for (size_t row = 0; row < design->rows; row++) {
        double y = sides->values[GS_SIDE_Y][row];
        const char *rule = outcome_rule(design, gs_observation_at(sides, row));
        if (!rule && isfinite(y))
            continue;
        if (gs_row_has_flag(sides, row, GS_ROW_IGNORED) &&
            (!isfinite(y) || is_weightless(sides, row))) {
            sides->row_flags[row] |= GS_ROW_BAD_Y;
            if (gs_has_classes(design->family)) /* whose y is an index */
                sides->values[GS_SIDE_Y][row] = 0;
        } else
            return GS_FAIL(
                call, GS_ERROR_VALUE, "y must be %s for the %s family, but row %zu is %.15g", rule,
                gs_family_name(design->family), gs_row_number(sides->row_numbers, row), y);
    }
    return GS_OK;
}

static gs_status refuse_value(gs_side_name name, double value, size_t row, gs_call *call) {
    const char *text = gs_side_names[name];
    if (!isfinite(value))
        return GS_FAIL(call, GS_ERROR_VALUE, "%s has %s in row %zu%s", text,
                       gs_name_non_finite(value), row, gs_advise_on(value));
    if (fabs(value) > FLT_MAX && (value > 0 || name == GS_SIDE_Y || name == GS_SIDE_OFFSET))
        return GS_FAIL(call, GS_ERROR_VALUE,
                       "%s has %g in row %zu, which is too large for float32; use dtype='double'",
                       text, value, row);
    return GS_FAIL(call, GS_ERROR_VALUE, "%s must be %s, but row %zu is %.15g", text,
                   name == GS_SIDE_EXPOSURE ? "above 0" : "0 or more", row, value);
}

static gs_status copy_side(gs_sides *sides, const gs_glm_design *design, gs_side_name name,
                           gs_run source, gs_arena *arena, gs_call *call) {
    size_t width = gs_side_width(design, name);
    sides->values[name] = take_rows(design, width, arena);
    GS_TRY(gs_arena_check(arena, call));
    gs_convert(source, design->rows * width, GS_FLOAT64, sides->values[name]);
    return gs_poll(call);
}

static gs_status flag_ignored_rows(gs_sides *sides, const gs_glm_design *design, gs_arena *arena,
                                   gs_call *call) {
    for (size_t row = 0; row < design->rows; row++) {
        if (!is_weightless(sides, row) && gs_side_or_one(sides, GS_SIDE_TRIALS, row) != 0)
            continue;
        if (!sides->row_flags) {
            sides->row_flags = gs_arena_take(arena, design->tiles, GS_TILE_ROWS);
            GS_TRY(gs_arena_check(arena, call));
        }
        sides->row_flags[row] = GS_ROW_IGNORED;
    }
    return GS_OK;
}

static gs_status check_side(const gs_sides *sides, const gs_glm_design *design, gs_side_name name,
                            gs_call *call) {
    size_t width = gs_side_width(design, name), count = design->rows * width;
    const double *values = sides->values[name];
    bool is_signed = name == GS_SIDE_Y || name == GS_SIDE_OFFSET;
    bool is_narrowed = gs_glm_is_single(design) && (is_signed || name == GS_SIDE_TRIALS);
    double most = is_narrowed ? FLT_MAX : DBL_MAX;
    double least = is_signed ? -most : name == GS_SIDE_EXPOSURE ? DBL_TRUE_MIN : 0;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= least && values[i] <= most) &&
            !gs_row_has_flag(sides, i / width, GS_ROW_IGNORED))
            return refuse_value(name, values[i], gs_row_number(sides->row_numbers, i / width),
                                call);
    return gs_poll(call);
}

static gs_status find_shifts(gs_sides *sides, const gs_glm_design *design, gs_arena *arena,
                             gs_call *call) {
    const double *offset = sides->values[GS_SIDE_OFFSET],
                 *exposure = sides->values[GS_SIDE_EXPOSURE];
    sides->shifts = exposure ? take_rows(design, 1, arena) : sides->values[GS_SIDE_OFFSET];
    GS_TRY(gs_arena_check(arena, call));
    for (size_t row = 0; exposure && row < design->rows; row++)
        sides->shifts[row] = log(exposure[row]) + (offset ? offset[row] : 0);
    return GS_OK;
}

double gs_weight_unit(double mean) {
    return exp2(round(log2(mean)));
}

static gs_status find_multipliers(gs_sides *sides, const gs_glm_design *design, gs_arena *arena,
                                  gs_call *call) {
    double *products = sides->multipliers = take_rows(design, 1, arena), mean = 0, used = 0;
    GS_TRY(gs_arena_check(arena, call));
    for (size_t row = 0; row < design->rows; row++) {
        if (gs_row_has_flag(sides, row, GS_ROW_IGNORED))
            continue;
        products[row] = gs_side_or_one(sides, GS_SIDE_WEIGHTS, row) *
                        gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row);
        mean += products[row] / (double)design->rows;
        used += products[row] > 0;
    }
    if (used == 0)
        return GS_OK;
    if (!isnormal(mean))
        return GS_FAIL(call, GS_ERROR_VALUE, "the weights are too large or too small for float64");
    sides->weight_unit = gs_weight_unit(mean * ((double)design->rows / used));
    for (size_t row = 0; row < design->rows; row++)
        products[row] /= sides->weight_unit;
    return GS_OK;
}

gs_status gs_sides_init(gs_sides *sides, const gs_glm_design *design, const gs_run *const *given,
                        const int64_t *row_numbers, gs_arena *arena, gs_call *call) {
    *sides = (gs_sides){.weight_unit = 1};
    if (row_numbers) {
        int64_t *copy = gs_arena_take_raw(arena, design->rows, sizeof *copy);
        GS_TRY(gs_arena_check(arena, call));
        sides->row_numbers = memcpy(copy, row_numbers, design->rows * sizeof *copy);
    }
    GS_TRY(copy_side(sides, design, GS_SIDE_Y, *given[GS_SIDE_Y], arena, call));
    for (gs_side_name name = GS_SIDE_Y + 1; name < GS_SIDE_COUNT; name++)
        if (given[name])
            GS_TRY(copy_side(sides, design, name, *given[name], arena, call));
    if (given[GS_SIDE_WEIGHTS] || given[GS_SIDE_FREQUENCIES] || given[GS_SIDE_TRIALS])
        GS_TRY(flag_ignored_rows(sides, design, arena, call));
    for (gs_side_name name = 0; name < GS_SIDE_COUNT; name++)
        if (given[name])
            GS_TRY(check_side(sides, design, name, call));
    GS_TRY(check_outcomes(sides, design, call));
    if (given[GS_SIDE_WEIGHTS] || given[GS_SIDE_FREQUENCIES])
        GS_TRY(find_multipliers(sides, design, arena, call));
    return find_shifts(sides, design, arena, call);
}

gs_status gs_sides_replace_offset(gs_sides *sides, const gs_glm_design *design, gs_run offset,
                                  gs_arena *arena, gs_call *call) {
    GS_TRY(copy_side(sides, design, GS_SIDE_OFFSET, offset, arena, call));
    GS_TRY(check_side(sides, design, GS_SIDE_OFFSET, call));
    return find_shifts(sides, design, arena, call);
}

gs_sides gs_sides_from(gs_sides sides, const gs_glm_design *design, size_t first) {
    for (gs_side_name name = 0; name < GS_SIDE_COUNT; name++)
        if (sides.values[name])
            sides.values[name] += first * gs_side_width(design, name);
    if (sides.multipliers)
        sides.multipliers += first;
    if (sides.row_flags)
        sides.row_flags += first;
    if (sides.shifts)
        sides.shifts += first * design->predictors;
    sides.first_row += first;
    return sides;
}
