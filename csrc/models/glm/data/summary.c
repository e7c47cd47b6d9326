#include "models/glm/data/summary.h"

#include <math.h>

static double mass_of(const gs_sides *sides, size_t row) {
    return gs_row_counts(sides, row)
               ? gs_multiplier(sides, row) * gs_side_or_one(sides, GS_SIDE_TRIALS, row)
               : 0;
}

/* The failures are the difference of two counts that are each rounded. */
static double failures_rounding(double y, double trials) {
    double failures = trials - y, error = ((double)(float)trials - (double)(float)y) - failures;
    return error == 0 ? 0 : error * error / fmax(failures, 1);
}

gs_shift_summary gs_summarise_shifts(const gs_glm_design *design, const gs_sides *sides) {
    if (!sides->shifts)
        return (gs_shift_summary){0};
    size_t width = design->predictors;
    gs_shift_summary found = {.least = INFINITY, .most = -INFINITY};
    double mass = 0, exponentials = 0;
    for (size_t row = 0; row < design->rows; row++)
        for (size_t k = 0; mass_of(sides, row) > 0 && k < width; k++) {
            double shift = sides->shifts[row * width + k];
            mass += mass_of(sides, row);
            found.mean += mass_of(sides, row) * shift;
            found.least = shift < found.least ? shift : found.least;
            found.most = shift > found.most ? shift : found.most;
        }
    for (size_t row = 0; design->family->link == GS_LINK_LOG && row < design->rows; row++)
        if (mass_of(sides, row) > 0)
            exponentials += mass_of(sides, row) * exp(sides->shifts[row] - found.most);
    if (mass == 0)
        return (gs_shift_summary){0};
    found.mean /= mass;
    found.log_mean_exp = found.most + log(exponentials / mass);
    return found;
}

static double spread_of_y(const gs_summary *summary, const gs_sides *sides, size_t rows) {
    double squares = 0;
    for (size_t row = 0; row < rows; row++) {
        double distance = sides->values[GS_SIDE_Y][row] - summary->mean_y;
        squares += gs_row_counts(sides, row) ? gs_multiplier(sides, row) * distance * distance : 0;
    }
    return sqrt(squares / summary->mass);
}

static size_t find_fraction(const gs_glm_design *design, const gs_sides *sides) {
    if (!design->family->distribution->is_count)
        return design->rows;
    size_t row = 0;
    for (; row < design->rows; row++) {
        double y = sides->values[GS_SIDE_Y][row],
               trials = gs_side_or_one(sides, GS_SIDE_TRIALS, row);
        /* A share times its trials is whole but for rounding. */
        if (fabs(y - rint(y)) + fabs(trials - rint(trials)) > 1e-7 && gs_row_counts(sides, row))
            break;
    }
    return row;
}

gs_status gs_summarise(gs_summary *summary, const gs_glm_design *design, const gs_sides *sides,
                       gs_arena *arena, gs_call *call) {
    gs_summary found = {.class_masses = gs_arena_doubles(arena, GS_GLM_MAX_CLASSES)};
    GS_TRY(gs_arena_check(arena, call));
    const double *y = sides->values[GS_SIDE_Y];
    const double *trials = gs_glm_is_single(design) ? sides->values[GS_SIDE_TRIALS] : NULL;
    bool has_classes = gs_has_classes(design->family);
    for (size_t row = 0; row < design->rows; row++) {
        if (!gs_row_counts(sides, row))
            continue;
        found.rows++;
        found.observations += gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row);
        found.mass += mass_of(sides, row);
        found.mean_y += gs_multiplier(sides, row) * y[row];
        if (trials)
            found.count_rounding +=
                gs_multiplier(sides, row) * failures_rounding(y[row], trials[row]);
        if (has_classes)
            found.class_masses[(size_t)y[row]] += gs_multiplier(sides, row);
    }
    found.first_fraction = find_fraction(design, sides);
    *summary = found;
    if (found.rows == 0)
        return GS_OK;
    found.mean_y /= found.mass;
    if (gs_needs_spread(design->family))
        found.sd_y = spread_of_y(&found, sides, design->rows);
    found.shift = gs_summarise_shifts(design, sides);
    *summary = found;
    return gs_poll(call);
}

gs_status gs_require_rows(const gs_summary *summary, const gs_glm_design *design, gs_call *call) {
    if (summary->rows > 0)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_VALUE, "every row has a weight of 0%s",
                   gs_has_trials(design->family) ? ", or no trials" : "");
}
