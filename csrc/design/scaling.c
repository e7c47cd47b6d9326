/* Chooses each column's centre and scale from a subsample of the rows. */
#include "design/scaling.h"

#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/size.h"

enum {
    SUBSAMPLE_ROWS = 63,
    /* Stored values reach about 2 to this power, so that half precision uses its upper range
     * too. */
    STORED_EXPONENT = 8,
    /* How many powers of two a guessed scale may be off: in half precision, and in the wider
     * types. */
    HALF_SLACK = 7,
    WIDE_SLACK = 20,
    /* A scale's reciprocal must be finite. */
    MIN_EXPONENT = -1020,
};

typedef struct {
    double *values; /* SUBSAMPLE_ROWS for each column */
    size_t count;
} subsample;

static gs_status read_row(void *context, const gs_table_slice *slice, gs_call *call) {
    (void)call;
    subsample *s = context;
    for (size_t j = 0; j < slice->table->columns; j++) {
        double *value = &s->values[j * SUBSAMPLE_ROWS + s->count];
        gs_convert(gs_slice_column(slice, j), 1, GS_FLOAT64, value);
        *value = isfinite(*value) ? *value : 0; /* packing reports the bad value later */
    }
    s->count++;
    return GS_OK;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double gs_column_scale(double half_radius, double centre) {
    int exponent;
    frexp(half_radius > 0 ? half_radius : centre, &exponent);
    exponent += 1 - STORED_EXPONENT;
    return ldexp(1, exponent < MIN_EXPONENT ? MIN_EXPONENT : exponent);
}

static gs_scaling choose_scaling(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    double median = values[count / 2], spread = values[count * 3 / 4] - values[count / 4];
    double centre = fabs(median) > spread ? median : 0;
    double half_radius =
        fmax(fabs(values[0] / 2 - centre / 2), fabs(values[count - 1] / 2 - centre / 2));
    return (gs_scaling){.centre = centre, .scale = gs_column_scale(half_radius, centre)};
}

/* The variance reaches its upper bound, (max - mean) (mean - min), only for a column with two
 * values. That is the Bhatia-Davis inequality. */
bool gs_has_two_values(const gs_scaling *column) {
    double centre = column->centre / column->scale;
    double above = (column->max / column->scale - centre) - column->stored_mean;
    double below = column->stored_mean - (column->min / column->scale - centre);
    double shortfall = above * below - column->stored_sd * column->stored_sd;
    return !gs_is_constant(column) && shortfall <= 1e-11 * (above + below) * (above + below);
}

double gs_golden_fraction(size_t i) {
    return fmod(((double)i + 0.5) * 0.6180339887498949, 1);
}

/* The first active row from `row` on, wrapping round at the end. It is `row` if none is active. */
static size_t next_active_row(const gs_table *table, size_t row) {
    for (size_t i = 0; table->row_flags && i < table->rows; i++)
        if (!table->row_flags[(row + i) % table->rows])
            return (row + i) % table->rows;
    return row;
}

gs_status gs_guess_scaling(const gs_table *table, gs_scaling *scaling, gs_call *call) {
    size_t rows = table->rows, count = gs_min(rows, SUBSAMPLE_ROWS);
    gs_arena arena = {0};
    subsample s = {gs_arena_doubles(&arena, table->columns * SUBSAMPLE_ROWS), 0};
    gs_status status = gs_arena_check(&arena, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        size_t row = count == rows ? i : (size_t)(gs_golden_fraction(i) * (double)rows);
        status = gs_table_visit(table, next_active_row(table, row), 1, read_row, &s, call);
    }
    for (size_t j = 0; status == GS_OK && j < table->columns; j++)
        scaling[j] = choose_scaling(s.values + j * SUBSAMPLE_ROWS, count);
    gs_arena_free(&arena);
    return status;
}

bool gs_adjust_scales(gs_scaling *scaling, size_t columns, gs_dtype storage) {
    bool has_changed = false;
    for (size_t j = 0; j < columns; j++) {
        double best = gs_column_scale(scaling[j].half_radius, scaling[j].centre);
        if (abs(ilogb(best) - ilogb(scaling[j].scale)) >
            (storage == GS_FLOAT16 ? HALF_SLACK : WIDE_SLACK)) {
            scaling[j].scale = best;
            has_changed = true;
        }
    }
    return has_changed;
}
