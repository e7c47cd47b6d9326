/* Finds the levels' moments in parallel. Values are read twice: once for their range, which gives
 * the scale, and once for sums that then cannot overflow. */
#include "design/term_moments.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "base/arena.h"
#include "base/size.h"
#include "design/scaling.h"

enum { MIN_TASK_TILES = 512, MAX_TASKS = 64, ROWS_PER_LEVEL = 16, TASK_LEVELS = 4 << 10 };

/* An entry that cannot be stored. */
typedef struct {
    size_t row; /* SIZE_MAX if there is none */
    int32_t level;
    double value;
} bad_entry;

typedef struct {
    const gs_terms_input *input;
    const gs_term_input *term;
    const gs_table *table;
    size_t tasks, task_rows, task_step;
    gs_level_moments *by_task, *moments;
    bad_entry bad_entries[MAX_TASKS];
    bool has_scales; /* this is the second reading */
} survey;

static bool is_active(const survey *s, size_t row) {
    return !s->table->row_flags || !s->table->row_flags[row];
}

static inline void add_entry(survey *s, size_t task, size_t row, const gs_entries *entries,
                             size_t i) {
    int32_t level = entries->levels[i];
    double value = s->term->values.data ? entries->values[i] : 1;
    if (level < 0 || !isfinite(value)) {
        if (s->bad_entries[task].row == SIZE_MAX)
            s->bad_entries[task] = (bad_entry){row, level, value};
        return;
    }
    gs_level_moments *m = &s->by_task[task * s->task_step + (size_t)level];
    if (s->has_scales) {
        value /= s->moments[level].scale;
        m->sum += value;
        m->squares += value * value;
    } else if (m->count++ == 0) {
        m->min = m->max = value;
    } else if (s->term->values.data) {
        m->min = value < m->min ? value : m->min;
        m->max = value > m->max ? value : m->max;
    }
}

static void add_sparse_row(survey *s, size_t task, size_t row) {
    const int64_t *range = s->term->row_starts + gs_input_row(s->input, row);
    for (size_t first = (size_t)range[0]; first < (size_t)range[1]; first += GS_TILE_ROWS) {
        gs_entries entries;
        size_t count = gs_min(GS_TILE_ROWS, (size_t)range[1] - first);
        gs_read_entries(s->term, first, count, &entries);
        for (size_t i = 0; i < count; i++)
            add_entry(s, task, row, &entries, i);
    }
}

static void survey_rows(void *context, size_t task, size_t worker) {
    (void)worker;
    survey *s = context;
    size_t end = gs_min((task + 1) * s->task_rows, s->table->rows);
    for (size_t first = task * s->task_rows; first < end; first += GS_TILE_ROWS) {
        size_t count = gs_min(GS_TILE_ROWS, end - first);
        if (gs_is_sparse(s->term)) {
            for (size_t row = first; row < first + count; row++)
                if (is_active(s, row))
                    add_sparse_row(s, task, row);
            continue;
        }
        gs_entries entries;
        gs_read_entries(s->term, gs_input_row(s->input, first), count, &entries);
        for (size_t i = 0; i < count; i++)
            if (is_active(s, first + i))
                add_entry(s, task, first + i, &entries, i);
    }
}

static void merge_level(void *context, size_t level, size_t worker) {
    (void)worker;
    const survey *s = context;
    gs_level_moments total = {0};
    for (size_t task = 0; task < s->tasks; task++) {
        gs_level_moments more = s->by_task[task * s->task_step + level];
        if (more.count == 0)
            continue;
        total.min = total.count == 0 || more.min < total.min ? more.min : total.min;
        total.max = total.count == 0 || more.max > total.max ? more.max : total.max;
        total.count += more.count;
        total.sum += more.sum;
        total.squares += more.squares;
    }
    if (s->term->values.data) {
        total.scale = gs_column_scale(fmax(fabs(total.min), fabs(total.max)) / 2, 1);
    } else {
        total.scale = 1;
        total.sum = total.squares = total.count;
    }
    s->moments[level] = total;
}

/* The first column that a level has an entry in, or else the term's first column. */
static size_t column_of_level(const gs_term_input *term, int32_t level) {
    if (gs_is_sparse(term))
        return (size_t)term->columns[level];
    for (size_t j = 0; j < term->column_count; j++)
        for (int64_t k = term->starts[j]; k < term->starts[j + 1]; k++)
            if (term->levels[k] == level)
                return (size_t)term->columns[j];
    return (size_t)term->columns[0];
}

static gs_status refuse_entry(const survey *s, bad_entry entry, gs_call *call) {
    if (entry.level < 0 && gs_is_sparse(s->term))
        return GS_FAIL(call, GS_ERROR_VALUE, "a sparse X has an index out of range in row %zu",
                       gs_row_number(s->table->row_numbers, entry.row));
    size_t column = column_of_level(s->term, entry.level);
    double value = entry.level < 0 ? NAN : entry.value;
    return GS_FAIL(call, GS_ERROR_VALUE, "X has %s in row %zu, column %zu ('%s')%s",
                   gs_name_non_finite(value), gs_row_number(s->table->row_numbers, entry.row),
                   column, s->table->names[column], gs_non_finite_advice(value));
}

static gs_status read_rows(survey *s, gs_call *call) {
    for (size_t task = 0; task < s->tasks; task++)
        s->bad_entries[task].row = SIZE_MAX;
    GS_TRY(gs_parallel(s->tasks, survey_rows, s, call));
    for (size_t task = 0; task < s->tasks; task++)
        if (s->bad_entries[task].row != SIZE_MAX)
            return refuse_entry(s, s->bad_entries[task], call);
    return gs_parallel_steps(s->term->level_count, TASK_LEVELS, merge_level, s, call);
}

gs_status gs_find_level_moments(const gs_terms_input *input, const gs_term_input *term,
                                const gs_table *table, gs_level_moments *moments, gs_call *call) {
    size_t tiles = gs_divide_up(table->rows, GS_TILE_ROWS);
    survey s = {.input = input, .term = term, .table = table, .moments = moments};
    s.tasks =
        gs_clamp(gs_min(tiles / MIN_TASK_TILES, table->rows / ROWS_PER_LEVEL / term->level_count),
                 1, MAX_TASKS);
    s.task_rows = gs_divide_up(tiles, s.tasks) * GS_TILE_ROWS;
    s.task_step = term->level_count + 2; /* so that no two tasks write to one cache line */

    gs_arena arena = {0};
    s.by_task = gs_arena_alloc(&arena, s.tasks * s.task_step, sizeof *s.by_task);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = read_rows(&s, call);
    s.has_scales = true;
    if (status == GS_OK && term->values.data)
        status = read_rows(&s, call);
    gs_arena_free(&arena);
    return status;
}
