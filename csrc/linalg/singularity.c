/* Telling a singular matrix from its LU, although rounding seldom leaves it a pivot of exactly 0.
 */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"

/* For each pivot, the sum of the sizes of the products that went into it. */
static const double *measure_terms(gs_workspace *w, gs_matrix factors) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix terms =
        gs_arranged(w, gs_transposed(factors), (gs_arrangement){GS_UPPER, .unit = true});
    gs_combine(w, terms, terms, GS_OP_multiply, factors);
    gs_arrange(w, terms, terms, (gs_arrangement){.part = GS_UPPER});
    const double *sums = gs_measure_columns(w, terms, GS_SUM_OF_SIZES);
    gs_rewind(w, mark);
    return sums;
}

/* The reciprocal condition of each matrix, once its rows and then its columns are scaled alike. */
static const double *measure_condition(gs_workspace *w, gs_matrix a) {
    gs_mark mark = gs_mark_of(w);
    gs_workspace wide = {w->device, gs_promote(w->dtype, a.dtype), w->call, .status = w->status};
    gs_matrix scaled = gs_part_of(&wide, a, GS_WHOLE);
    gs_level_columns(&wide, gs_transposed(scaled));
    gs_level_columns(&wide, scaled);
    GS_DO(w, wide.status);
    const double *conditions = gs_fetch(w, gs_reciprocal_condition(w, scaled));
    gs_workspace_end(&wide);
    gs_rewind(w, mark);
    return conditions;
}

/* A pivot is lost if it is no more than the rounding error of its own terms. One that is somewhat
 * larger may hold the errors of earlier pivots, and there the condition decides. Neither test minds
 * a matrix that is only badly scaled. */
size_t gs_find_lost_pivot(gs_workspace *w, gs_matrix a, gs_matrix factors, const double *pivots,
                          const double *sizes) {
    const size_t n = factors.rows;
    const double epsilon = gs_epsilon(w), doubtful = fmin(1024 * (double)n * epsilon, 0x1p-10);
    const double *terms = NULL, *conditions = NULL;
    for (size_t i = 0; gs_workspace_ok(w) && i < factors.count * n; i++) {
        double pivot = fabs(pivots[i]);
        if (pivot > doubtful * sizes[i / n])
            continue;
        terms = terms ? terms : measure_terms(w, factors);
        if (!gs_workspace_ok(w) || pivot > doubtful * terms[i])
            continue;
        if (!(pivot > 4 * epsilon * terms[i]))
            return i;
        conditions = conditions ? conditions : measure_condition(w, a);
        if (gs_workspace_ok(w) && conditions[i / n] < 2 * epsilon)
            return i;
    }
    return SIZE_MAX;
}
