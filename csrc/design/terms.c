/* Lays out a design's terms, and maps between their columns and their levels. */
#include "design/terms.h"

#include <stdlib.h>

#include "base/size.h"

/* Terms are ordered by kind, then by size. Each term's products with the earlier ones then have
 * short rows (term_gram.h). */
typedef struct {
    size_t kind, level_count, input;
} rank;

enum { PLAIN, WITH_VALUES, SPARSE };

static int compare_ranks(const void *left, const void *right) {
    const rank *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->level_count != b->level_count)
        return a->level_count < b->level_count ? -1 : 1;
    return (a->input > b->input) - (a->input < b->input);
}

static gs_status place_columns(gs_terms *terms, const gs_terms_input *input, bool *is_taken,
                               gs_arena *arena, gs_call *call) {
    for (gs_term *term = terms->terms; term < terms->terms + terms->count; term++) {
        term->columns = gs_arena_alloc_raw(arena, term->column_count, sizeof(size_t));
        GS_TRY(gs_arena_check(arena, call));
        for (size_t j = 0; j < term->column_count; j++) {
            size_t column = term->columns[j] = (size_t)input->terms[term->input].columns[j];
            if (column >= terms->columns || is_taken[column])
                return GS_FAIL(call, GS_ERROR_VALUE, "the terms must have distinct columns of X");
            is_taken[column] = true;
        }
    }
    terms->dense_columns = gs_arena_alloc_raw(arena, terms->columns, sizeof(size_t));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t column = 0; column < terms->columns; column++)
        if (!is_taken[column])
            terms->dense_columns[terms->dense_count++] = column;
    return GS_OK;
}

static gs_status order_terms(gs_terms *terms, const gs_terms_input *input, rank *ranks,
                             gs_call *call) {
    for (size_t i = 0; i < input->count; i++) {
        const gs_term_input *term = &input->terms[i];
        size_t kind = gs_is_sparse(term) ? SPARSE : term->values.data ? WITH_VALUES : PLAIN;
        ranks[i] = (rank){kind, term->level_count, i};
        terms->plain_count += kind == PLAIN;
        terms->factor_count += kind != SPARSE;
    }
    if (terms->count > terms->factor_count + 1)
        return GS_FAIL(call, GS_ERROR_VALUE, "X may have only one sparse term");
    qsort(ranks, input->count, sizeof *ranks, compare_ranks);
    for (size_t t = 0; t < terms->count; t++) {
        const gs_term_input *term = &input->terms[ranks[t].input];
        if (term->level_count == 0 || term->level_count > GS_MAX_LEVELS - terms->levels)
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "each term needs a level, and all together may have at most %d",
                           GS_MAX_LEVELS);
        terms->terms[t] = (gs_term){.input = ranks[t].input,
                                    .first_level = terms->levels,
                                    .level_count = term->level_count,
                                    .column_count = term->column_count,
                                    .has_values = ranks[t].kind != PLAIN};
        terms->levels += term->level_count;
    }
    return GS_OK;
}

gs_status gs_terms_init(gs_terms *terms, const gs_terms_input *input, size_t columns,
                        gs_arena *arena, gs_call *call) {
    *terms = (gs_terms){.columns = columns, .count = input->count};
    terms->terms = gs_arena_alloc(arena, input->count, sizeof(gs_term));
    GS_TRY(gs_arena_check(arena, call));
    gs_arena scratch = {0};
    rank *ranks = gs_arena_alloc(&scratch, input->count, sizeof *ranks);
    bool *is_taken = gs_arena_alloc(&scratch, columns, sizeof *is_taken);
    gs_status status = gs_arena_check(&scratch, call);
    if (status == GS_OK)
        status = order_terms(terms, input, ranks, call);
    if (status == GS_OK)
        status = place_columns(terms, input, is_taken, arena, call);
    gs_arena_free(&scratch);
    return status;
}

void gs_dense_coefficients(const gs_terms *terms, const double *block, double *dense_block) {
    dense_block[0] = block[0];
    for (size_t column = 0; column < terms->columns; column++)
        if (terms->shifts[column] != 0)
            dense_block[0] -= terms->shifts[column] * block[1 + column];
    for (size_t j = 0; j < terms->dense_count; j++)
        dense_block[1 + j] = block[1 + terms->dense_columns[j]];
}

void gs_join_sums(const gs_terms *terms, const double *dense_block, const double *level_sums,
                  size_t step, double *block) {
    for (size_t column = 0; column < terms->columns; column++)
        block[1 + column] = gs_column_sum(terms, level_sums, step, column);
    block[0] = dense_block[0];
    for (size_t j = 0; j < terms->dense_count; j++)
        block[1 + terms->dense_columns[j]] = dense_block[1 + j];
}
