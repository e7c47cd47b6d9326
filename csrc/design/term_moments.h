/* Checking a term's rows, and finding the moments of each of its levels. */
#ifndef GS_DESIGN_TERM_MOMENTS_H
#define GS_DESIGN_TERM_MOMENTS_H

#include "design/table.h"
#include "design/term_input.h"

/* Over a level's entries in the active rows. */
typedef struct {
    double count;
    double min, max;     /* of the values */
    double scale;        /* a power of two near their largest magnitude */
    double sum, squares; /* of the values divided by the scale */
} gs_level_moments;

/* Fails at the first active row whose level is missing, or whose value is not finite. Of `table`,
 * the values are not read. */
gs_status gs_find_level_moments(const gs_terms_input *input, const gs_term_input *term,
                                const gs_table *table, gs_level_moments *moments, gs_call *call);

#endif
