/* Products on the host with a table (design/levels/crossing.h) that has several columns. */
#ifndef GS_MODELS_GLM_ABSORB_TABLES_H
#define GS_MODELS_GLM_ABSORB_TABLES_H

#include <stddef.h>

#include "base/call.h"

typedef struct {
    double *values;
    size_t levels, width;
} gs_level_table;

/* Adds `factor` times the table's first `count` columns, combined by `coefficients`, to `sums`,
 * which has an entry for each level. */
gs_status gs_add_table_product(gs_level_table table, size_t count, const double *coefficients,
                               double factor, double *sums, gs_call *call);

/* Computes each column's product with a vector that has an entry for each level. */
gs_status gs_table_dots(gs_level_table table, const double *vector, double *dots, gs_call *call);

/* Adds `other` to the table's first `count` columns, and replaces the rest by those of `other`. */
gs_status gs_accumulate_table(gs_level_table table, size_t count, const double *other,
                              gs_call *call);

/* Replaces each row x by L x, where L is lower triangular. */
gs_status gs_transform_table(gs_level_table table, const double *l, gs_call *call);

#endif
