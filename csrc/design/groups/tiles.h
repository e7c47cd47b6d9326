/* The host's algebra of a grouping's effects and tile lists (grouping.h).
 *
 * A *block matrix* has a square matrix for each group, which acts on each of its levels. Effects
 * come in a row-major matrix of any width. */
#ifndef GS_DESIGN_GROUPS_TILES_H
#define GS_DESIGN_GROUPS_TILES_H

#include "design/groups/grouping.h"

/* Some tile lists, with the values that their `first` points into. */
typedef struct {
    const gs_tile_list *lists;
    size_t count;
    const double *entries;
} gs_tiles;

/* result = M x, or M' x. `result` may be `x`. */
gs_status gs_apply_blocks(const gs_grouping *grouping, const double *m, bool is_transposed,
                          size_t width, const double *x, double *result, gs_call *call);

void gs_transpose_blocks(const gs_grouping *grouping, const double *m, double *transposed);

/* result = M' A M, at A's own entries. `result` may be those entries. */
gs_status gs_transform_tiles(gs_tiles a, const double *m, double *result, gs_call *call);

/* result += A x, for the symmetric matrix whose lower triangle the tiles give. */
gs_status gs_add_tile_product(gs_tiles a, size_t width, const double *x, double *result,
                              gs_call *call);

/* The two halves of that for one list that is off the diagonal: its product with all the effects,
 * which has rows for its row group alone, and its transpose's product with such rows. */
gs_status gs_add_lower_product(const gs_tile_list *list, const double *entries, size_t width,
                               const double *x, double *own_result, gs_call *call);
gs_status gs_add_upper_product(const gs_tile_list *list, const double *entries, size_t width,
                               const double *own_x, double *result, gs_call *call);

/* Adds each level's diagonal tile of A M S to its group's matrix in `sums`. S is symmetric, and has
 * the entries of A. */
gs_status gs_add_tile_traces(gs_tiles a, const double *m, const double *s, double *sums,
                             gs_call *call);

/* Sums x y' over the levels of each group, where x and y are a level's effects. There is one x, and
 * each of the `width` columns of y gives a block matrix. */
gs_status gs_sum_level_products(const gs_grouping *grouping, const double *x, size_t width,
                                const double *y, double *sums, gs_call *call);

/* Sums x x' over the levels of each group, and over the columns of x, into one block matrix. */
gs_status gs_sum_level_squares(const gs_grouping *grouping, size_t width, const double *x,
                               double *sums, gs_call *call);

/* Writes the row and the column of each entry. */
gs_status gs_locate_entries(gs_tiles a, uint32_t *rows, uint32_t *columns, gs_call *call);

#endif
