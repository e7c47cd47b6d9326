/* The host's view of the table in kernels/math/families.h. */
#ifndef GS_MODELS_GLM_FAMILY_H
#define GS_MODELS_GLM_FAMILY_H

#include <stdbool.h>
#include <stddef.h>

#include "kernels/math/row.h"

typedef struct {
    const char *name, *link;
    const char *row_function;        /* by name, for the kernels */
    gs_row (*row)(real y, real eta); /* in float64 */
    double (*start)(double mean_y, double rows);
    bool (*allows)(double y);
    const char *outcomes;
} gs_family;

extern const gs_family gs_families[];
extern const size_t gs_family_count;

#endif
