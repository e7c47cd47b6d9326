/* A table (crossing.h) of several columns that stays on the device, and its products with vectors
 * on the host. */
#ifndef GS_DESIGN_LEVELS_LEVEL_TABLE_H
#define GS_DESIGN_LEVELS_LEVEL_TABLE_H

#include "design/levels/row_matrix.h"
#include "design/segments.h"

/* A zeroed struct is a table of zeros, and may be released. It takes its shape from the first
 * matrix that is added to it. */
typedef struct {
    gs_row_matrix matrix;
    gs_segments all_rows;
    gs_store store;
} gs_level_table;

void gs_level_table_release(gs_level_table *table);

gs_status gs_add_to_table(gs_level_table *table, const gs_store *store, const gs_row_matrix *other,
                          gs_call *call);

/* Adds `factor` times the table's first `count` columns, combined by `coefficients`, to `sums`,
 * which has an entry for each level. */
gs_status gs_add_table_product(const gs_level_table *table, size_t count,
                               const double *coefficients, double factor, double *sums,
                               gs_call *call);

/* Computes the products of the table's `width` columns with a vector that has an entry for each
 * level. */
gs_status gs_table_dots(const gs_level_table *table, size_t width, const double *vector,
                        double *dots, gs_call *call);

/* As gs_transform_rows. */
gs_status gs_transform_table(const gs_level_table *table, const double *l, gs_call *call);

#endif
