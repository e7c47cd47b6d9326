/* The terms of a design: the columns of X that come from factors, or are sparse.
 *
 * The passes never see those columns. They see a matrix Z with a column for each *level*, which is
 * a factor's level or a sparse column. Each column of a term is a combination of that term's
 * levels, and this struct holds the combinations. A pass maps the coefficients to an *effect* for
 * each level, and maps its sums by level back to the columns.
 *
 * Like a dense column (scaling.h), a term's column is stored divided by its scale. Its centre is 0,
 * unless the column is constant. The values of each level of Z have a scale too. */
#ifndef GS_DESIGN_TERMS_H
#define GS_DESIGN_TERMS_H

#include "base/arena.h"
#include "design/scaling.h"
#include "design/term_input.h"

enum { GS_MAX_LEVELS = 1 << 30 }; /* of all the terms together */

typedef struct {
    size_t input;                    /* its index in the gs_terms_input */
    size_t first_level, level_count; /* its levels among those of all the terms */
    size_t column_count;
    size_t *columns; /* their positions in X */
    bool has_values;
    /* No row has an entry in two of its columns, so its block of X'WX is diagonal. */
    bool is_diagonal;
} gs_term;

/* A sparse matrix by lines: line i has the entries from starts[i] up to starts[i + 1]. */
typedef struct {
    size_t *starts, *indices;
    double *weights;
} gs_contrasts;

typedef struct {
    size_t columns, levels; /* of all of X, and of Z */
    size_t dense_count;
    size_t *dense_columns; /* their positions in X, ascending */

    /* The factors without values come first, then those with values, then any sparse term. */
    size_t count, factor_count, plain_count;
    gs_term *terms;

    /* Stored column j is the sum of weight * stored level over its line of `by_column`, minus
     * shifts[j]. A dense column's line is empty. `by_level` is the transpose. A shift is 0 unless
     * the column is a non-zero constant. */
    gs_contrasts by_column, by_level;
    double *shifts, *level_scales;
} gs_terms;

static inline bool gs_has_sparse_term(const gs_terms *terms) {
    return terms->count > terms->factor_count;
}

/* Orders the terms, and finds the dense columns among all `columns`. It reads no rows. */
gs_status gs_terms_init(gs_terms *terms, const gs_terms_input *input, size_t columns,
                        gs_arena *arena, gs_call *call);

/* Checks the active rows, fills in `scaling` for the terms' columns, and completes the contrasts.
 * `table` describes all the columns, but its values are not read. */
gs_status gs_terms_scale(gs_terms *terms, const gs_terms_input *input, const gs_table *table,
                         gs_scaling *scaling, gs_arena *arena, gs_call *call);

/* A block has an entry for the constant, then one for each column of X. A dense block has entries
 * only for the constant and the dense columns. */

/* Writes the dense block of a block of coefficients. */
void gs_dense_coefficients(const gs_terms *terms, const double *block, double *dense_block);

/* The effect of one level under a block of coefficients. */
static inline double gs_level_effect(const gs_terms *terms, const double *block, size_t level) {
    const gs_contrasts *c = &terms->by_level;
    double effect = 0;
    for (size_t k = c->starts[level]; k < c->starts[level + 1]; k++)
        effect += c->weights[k] * block[1 + c->indices[k]];
    return effect;
}

/* Combines sums by level, which are `step` apart, into the sum for one of the terms' columns. The
 * sums must have nothing from inactive rows. A constant column is 0 in all the others. */
static inline double gs_column_sum(const gs_terms *terms, const double *level_sums, size_t step,
                                   size_t column) {
    const gs_contrasts *c = &terms->by_column;
    double sum = 0;
    for (size_t k = c->starts[column]; k < c->starts[column + 1]; k++)
        sum += c->weights[k] * level_sums[c->indices[k] * step];
    return terms->shifts[column] == 0 ? sum : 0;
}

/* Writes the block X'v, from its dense block and from Z'v, whose entries are `step` apart. */
void gs_join_sums(const gs_terms *terms, const double *dense_block, const double *level_sums,
                  size_t step, double *block);

#endif
