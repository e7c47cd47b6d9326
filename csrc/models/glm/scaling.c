#include "models/glm/scaling.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"
#include "base/system.h"
#include "kernels/glm_layout.h"

enum {
    SAMPLE_ROWS = 63,
    /* Stored values stay below 2 to this power, which uses the upper range of half as well. */
    STORED_EXPONENT = 8,
    /* A scale's reciprocal must be finite. */
    LEAST_EXPONENT = -1020,
};

typedef struct {
    const gs_table *table;
    gs_scaling *scaling;
    double *sample; /* SAMPLE_ROWS for each column */
    size_t sampled;
    double *reach; /* for each worker and column, the largest |x - centre| / 2 */
    size_t reach_step;
    const gs_table_block *block;
    atomic_bool all_finite;
} survey;

static gs_status sample_row(void *context, const gs_table_block *block, gs_call *call) {
    (void)call;
    survey *s = context;
    for (size_t j = 0; j < s->table->columns; j++) {
        double *value = &s->sample[j * SAMPLE_ROWS + s->sampled];
        gs_block_read(block, j, 0, 1, value);
        *value = isfinite(*value) ? *value : 0; /* reported later, with its place */
    }
    s->sampled++;
    return GS_OK;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static gs_status choose_centres(survey *s, gs_call *call) {
    size_t rows = s->table->rows, count = gs_min(rows, SAMPLE_ROWS);
    for (size_t i = 0; i < count; i++) {
        /* Steps of the golden ratio fall in with no period that the rows may have. */
        double share = fmod(((double)i + 0.5) * 0.6180339887498949, 1);
        size_t row = count == rows ? i : (size_t)(share * (double)rows);
        GS_TRY(gs_table_visit(s->table, row, 1, sample_row, s, call));
    }
    for (size_t j = 0; j < s->table->columns; j++) {
        double *sorted = s->sample + j * SAMPLE_ROWS;
        qsort(sorted, count, sizeof *sorted, compare_doubles);
        double median = sorted[count / 2], spread = sorted[count * 3 / 4] - sorted[count / 4];
        s->scaling[j].centre = fabs(median) > spread ? median : 0;
    }
    return GS_OK;
}

/* The largest |x - centre| / 2 of a tile's values: halved, since the difference of two finite
 * numbers may not be finite. NaN if any value is not finite. */
static double tile_reach(const double *values, double centre) {
    enum { WAYS = 4 };
    double largest[WAYS] = {0}, poison[WAYS] = {0};
    for (size_t i = 0; i < GS_TILE_ROWS; i += WAYS)
        for (size_t way = 0; way < WAYS; way++) {
            double distance = fabs(values[i + way] / 2 - centre / 2);
            largest[way] = largest[way] > distance ? largest[way] : distance;
            poison[way] += 0 * distance;
        }
    double reach = 0;
    for (size_t way = 0; way < WAYS; way++)
        reach = reach > largest[way] ? reach : largest[way];
    return reach + ((poison[0] + poison[1]) + (poison[2] + poison[3]));
}

static void measure_task(void *context, size_t task, size_t worker) {
    survey *s = context;
    size_t step = gs_table_task_rows(s->table), end = gs_min((task + 1) * step, s->block->count);
    double *largest = s->reach + worker * s->reach_step;
    for (size_t row = task * step; row < end; row += GS_TILE_ROWS)
        for (size_t j = 0; j < s->table->columns; j++) {
            double values[GS_TILE_ROWS], centre = s->scaling[j].centre;
            gs_block_read_tile(s->block, j, row, centre, values);
            double reach = tile_reach(values, centre);
            if (isnan(reach))
                s->all_finite = false;
            else if (reach > largest[j])
                largest[j] = reach;
        }
}

static gs_status report_non_finite(const gs_table_block *block, gs_call *call) {
    for (size_t row = 0; row < block->count; row++) {
        for (size_t j = 0; j < block->table->columns; j++) {
            double value;
            gs_block_read(block, j, row, 1, &value);
            if (!isfinite(value))
                return GS_FAIL(call, GS_ERROR_VALUE, "X has %s in row %zu, column %zu ('%s')",
                               gs_name_non_finite(value), block->first + row, j,
                               block->table->names[j]);
        }
        GS_TRY(gs_poll(call));
    }
    return GS_FAIL(call, GS_ERROR_VALUE, "X changed while it was being read");
}

static gs_status measure_block(void *context, const gs_table_block *block, gs_call *call) {
    survey *s = context;
    s->block = block;
    GS_TRY(gs_parallel(gs_divide_up(block->count, gs_table_task_rows(s->table)), measure_task, s,
                       call));
    return s->all_finite ? GS_OK : report_non_finite(block, call);
}

static gs_status choose_scales(survey *s, gs_call *call) {
    GS_TRY(gs_table_visit(s->table, 0, s->table->rows, measure_block, s, call));
    for (size_t j = 0; j < s->table->columns; j++) {
        double reach = 0;
        for (size_t worker = 0; worker < gs_thread_count(); worker++)
            reach = fmax(reach, s->reach[worker * s->reach_step + j]);
        s->scaling[j].is_constant = reach == 0;
        int exponent;
        frexp(reach > 0 ? reach : s->scaling[j].centre, &exponent);
        exponent += 1 - STORED_EXPONENT;
        s->scaling[j].scale = ldexp(1, exponent < LEAST_EXPONENT ? LEAST_EXPONENT : exponent);
    }
    return GS_OK;
}

gs_status gs_choose_scaling(const gs_table *table, gs_scaling *scaling, gs_call *call) {
    if (table->columns == 0)
        return GS_OK;
    gs_arena arena = {0};
    survey s = {.table = table, .scaling = scaling, .all_finite = true};
    s.sample = gs_arena_doubles(&arena, table->columns * SAMPLE_ROWS);
    s.reach_step = gs_round_up(table->columns, GS_ALIGNMENT / sizeof(double));
    s.reach = gs_arena_doubles(&arena, gs_thread_count() * s.reach_step);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = choose_centres(&s, call);
    if (status == GS_OK)
        status = choose_scales(&s, call);
    gs_arena_free(&arena);
    return status;
}
