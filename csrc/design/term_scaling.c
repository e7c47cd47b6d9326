/* Derives the scaling of the terms' columns from their levels' moments, and folds the scales into
 * the contrasts. */
#include <math.h>

#include "base/size.h"
#include "design/term_moments.h"
#include "design/terms.h"

static gs_contrasts allocate_contrasts(size_t lines, size_t entries, gs_arena *arena) {
    gs_contrasts contrasts;
    contrasts.starts = gs_arena_alloc(arena, lines + 1, sizeof(size_t));
    contrasts.indices = gs_arena_alloc_raw(arena, entries, sizeof(size_t));
    contrasts.weights = gs_arena_alloc_raw(arena, entries, sizeof(double));
    return contrasts;
}

static size_t entries_before(const gs_term_input *term, size_t j) {
    return gs_is_sparse(term) ? j : (size_t)term->starts[j];
}

/* Copies the user's contrasts to `by_column`. A sparse term's are the identity. */
static void copy_contrasts(const gs_terms *terms, const gs_terms_input *input) {
    const gs_contrasts *c = &terms->by_column;
    const gs_term *end = terms->terms + terms->count;
    for (const gs_term *term = terms->terms; term < end; term++)
        for (size_t j = 0; j < term->column_count; j++)
            c->starts[term->columns[j] + 1] = entries_before(&input->terms[term->input], j + 1) -
                                              entries_before(&input->terms[term->input], j);
    for (size_t column = 0; column < terms->columns; column++)
        c->starts[column + 1] += c->starts[column];

    for (const gs_term *term = terms->terms; term < end; term++) {
        const gs_term_input *source = &input->terms[term->input];
        for (size_t j = 0; j < term->column_count; j++) {
            size_t at = c->starts[term->columns[j]];
            for (size_t k = entries_before(source, j); k < entries_before(source, j + 1); k++) {
                c->indices[at] =
                    term->first_level + (gs_is_sparse(source) ? k : (size_t)source->levels[k]);
                c->weights[at++] = gs_is_sparse(source) ? 1 : source->weights[k];
            }
        }
    }
}

/* A row has an entry at no more than one of a column's levels, and is otherwise 0. */
static gs_scaling find_range(const gs_contrasts *c, size_t column, const gs_level_moments *moments,
                             double rows) {
    gs_scaling scaling = {.min = INFINITY, .max = -INFINITY};
    double covered = 0;
    for (size_t k = c->starts[column]; k < c->starts[column + 1]; k++) {
        const gs_level_moments *level = &moments[c->indices[k]];
        if (level->count == 0)
            continue;
        double ends[] = {c->weights[k] * level->min, c->weights[k] * level->max};
        scaling.min = fmin(scaling.min, fmin(ends[0], ends[1]));
        scaling.max = fmax(scaling.max, fmax(ends[0], ends[1]));
        covered += level->count;
    }
    if (covered < rows || rows == 0) {
        scaling.min = fmin(scaling.min, 0);
        scaling.max = fmax(scaling.max, 0);
    }
    if (scaling.min == scaling.max)
        scaling.centre = scaling.min;
    else
        scaling.half_radius = fmax(fabs(scaling.min), fabs(scaling.max)) / 2;
    scaling.scale = gs_column_scale(scaling.half_radius, scaling.centre);
    return scaling;
}

static gs_scaling scale_column(const gs_terms *terms, size_t column,
                               const gs_level_moments *moments, double rows) {
    const gs_contrasts *c = &terms->by_column;
    gs_scaling scaling = find_range(c, column, moments, rows);
    double sum = 0, squares = 0;
    for (size_t k = c->starts[column]; k < c->starts[column + 1]; k++) {
        const gs_level_moments *level = &moments[c->indices[k]];
        double weight = c->weights[k] *= level->scale / scaling.scale;
        sum += level->squares > 0 ? weight * level->sum : 0;
        squares += level->squares > 0 ? weight * weight * level->squares : 0;
    }
    terms->shifts[column] = scaling.centre / scaling.scale;
    if (!gs_is_constant(&scaling)) {
        scaling.stored_mean = sum / rows;
        scaling.stored_sd = sqrt(fmax(squares / rows - pow(scaling.stored_mean, 2), 0));
    }
    return scaling;
}

static void transpose(const gs_terms *terms) {
    const gs_contrasts *from = &terms->by_column, *to = &terms->by_level;
    size_t entries = from->starts[terms->columns];
    for (size_t k = 0; k < entries; k++)
        to->starts[from->indices[k]]++;
    for (size_t level = 0; level < terms->levels; level++)
        to->starts[level + 1] += to->starts[level];
    /* Each start is now its line's end. Filling the lines backwards moves it to the beginning. */
    for (size_t column = terms->columns; column-- > 0;)
        for (size_t k = from->starts[column + 1]; k-- > from->starts[column];) {
            size_t at = --to->starts[from->indices[k]];
            to->indices[at] = column;
            to->weights[at] = from->weights[k];
        }
}

static bool is_diagonal(const gs_terms *terms, size_t t) {
    const gs_term *term = &terms->terms[t];
    const size_t *starts = terms->by_level.starts + term->first_level;
    for (size_t level = 0; level < term->level_count; level++)
        if (starts[level + 1] - starts[level] > 1)
            return false;
    return t < terms->factor_count;
}

static gs_status scale_terms(gs_terms *terms, const gs_terms_input *input, const gs_table *table,
                             gs_level_moments *moments, gs_scaling *scaling, gs_call *call) {
    size_t rows = table->rows;
    for (size_t row = 0; table->row_flags && row < table->rows; row++)
        rows -= table->row_flags[row] != 0;
    copy_contrasts(terms, input);
    for (const gs_term *term = terms->terms; term < terms->terms + terms->count; term++) {
        GS_TRY(gs_find_level_moments(input, &input->terms[term->input], table,
                                     moments + term->first_level, call));
        for (size_t j = 0; j < term->column_count; j++) {
            size_t column = term->columns[j];
            scaling[column] = scale_column(terms, column, moments, (double)rows);
            if (!isfinite(scaling[column].min) || !isfinite(scaling[column].max))
                return GS_FAIL(call, GS_ERROR_VALUE, "X has inf in column %zu ('%s')", column,
                               table->names[column]);
        }
    }
    for (size_t level = 0; level < terms->levels; level++)
        terms->level_scales[level] = moments[level].scale;
    transpose(terms);
    for (size_t t = 0; t < terms->count; t++)
        terms->terms[t].is_diagonal = is_diagonal(terms, t);
    return GS_OK;
}

gs_status gs_terms_scale(gs_terms *terms, const gs_terms_input *input, const gs_table *table,
                         gs_scaling *scaling, gs_arena *arena, gs_call *call) {
    size_t entries = 0;
    for (const gs_term_input *term = input->terms; term < input->terms + input->count; term++)
        entries += entries_before(term, term->column_count);
    terms->by_column = allocate_contrasts(terms->columns, entries, arena);
    terms->by_level = allocate_contrasts(terms->levels, entries, arena);
    terms->shifts = gs_arena_doubles(arena, terms->columns);
    terms->level_scales = gs_arena_doubles(arena, terms->levels);
    GS_TRY(gs_arena_check(arena, call));

    gs_arena scratch = {0};
    gs_level_moments *moments = gs_arena_alloc(&scratch, terms->levels, sizeof *moments);
    gs_status status = gs_arena_check(&scratch, call);
    if (status == GS_OK)
        status = scale_terms(terms, input, table, moments, scaling, call);
    gs_arena_free(&scratch);
    return status;
}
