/* Storing the user's X as a tiled matrix. It is done a piece at a time, so the host never holds a
 * second copy of X. */
#ifndef GS_DESIGN_PACK_H
#define GS_DESIGN_PACK_H

#include <math.h>

#include "design/scaling.h"
#include "design/tiled_matrix.h"

typedef struct {
    double sum, squares; /* of the stored values */
    double min, max;     /* of the user's values */
    double nan_check;    /* NaN if any value is not finite, and else 0 */
    /* For half precision: the sums of the rounding errors, of their squares, and of their products
     * with the values. */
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

/* Fills `x` from the table's rows that start at `first`. Values are centred and scaled in float64,
 * and only then rounded to the storage type. Fails at the first non-finite value in an active row
 * (table.h).
 *
 * `moments` is NULL, or receives the moments of each column. If it is not NULL, each inactive row
 * with a value that cannot be stored is also flagged GS_ROW_BAD_X. `hash` is NULL, or receives a
 * hash of what was stored. */
gs_status gs_pack_columns(const gs_tiled_matrix *x, const gs_table *table, size_t first,
                          const gs_scaling *scaling, gs_column_moments *moments, uint64_t *hash,
                          gs_call *call);

typedef struct {
    /* Centres and scales one column of one tile. The source is float32 or float64, according to
     * which variant of the loop was chosen. */
    void (*scale)(const char *source, ptrdiff_t stride, const gs_scaling *scaling, double *stored,
                  gs_column_moments *moments);
} gs_pack_loops;

#endif
