/* Storing the caller's data in a design. It streams, so the host never holds a second X. */
#ifndef GS_DESIGN_PACK_H
#define GS_DESIGN_PACK_H

#include <math.h>

#include "design/scaling.h"
#include "design/tiled_matrix.h"

typedef struct {
    double sum, squares; /* of the stored values */
    double min, max;     /* of the caller's */
    double nan_check;    /* NaN if any value is not finite, and else 0 */
    /* In half, sums of the rounding errors, their squares, and their products with the values. */
    double errors, error_squares, error_products;
} gs_column_moments;

static inline void gs_clear_moments(gs_column_moments *moments, size_t count) {
    for (size_t j = 0; j < count; j++)
        moments[j] = (gs_column_moments){.min = INFINITY, .max = -INFINITY};
}

static inline void gs_add_moments(gs_column_moments *total, gs_column_moments more) {
    total->sum += more.sum;
    total->squares += more.squares;
    total->min = more.min < total->min ? more.min : total->min;
    total->max = more.max > total->max ? more.max : total->max;
    total->errors += more.errors;
    total->error_squares += more.error_squares;
    total->error_products += more.error_products;
}

/* Fills design->x from the table's rows that start at `first`, centring and scaling in float64
 * before any narrowing. Fails at the first value that is not finite in a row that counts. Unless
 * they are NULL, `moments` receives each column's, and `hash` one of what was stored. With
 * `moments`, it also sets GS_ROW_BAD_X in the table's flags. */
gs_status gs_pack_columns(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                          const gs_scaling *scaling, gs_column_moments *moments, uint64_t *hash,
                          gs_call *call);

typedef struct {
    /* Centres and scales a tile's worth of one column, whose elements have the compute type. */
    void (*scale)(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments);
} gs_pack_loops;

#endif
