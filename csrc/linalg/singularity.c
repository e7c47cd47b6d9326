/* Detects a singular matrix from its LU factors. Rounding seldom leaves a pivot of exactly 0. */
#include <math.h>

#include "linalg/checks.h"
#include "linalg/linalg.h"

/* For each pivot, its terms: the sum over k of |L[i][k] U[k][i]|, where the pivot is U[i][i]. */
static const double *sum_pivot_terms(gs_workspace *w, gs_matrix factors) {
    gs_mark mark = gs_mark_of(w);
    gs_matrix terms =
        gs_arranged(w, gs_transposed(factors), (gs_arrangement){GS_UPPER, .unit = true});
    gs_elementwise(w, terms, terms, GS_OP_multiply, factors);
    gs_arrange(w, terms, terms, (gs_arrangement){.uplo = GS_UPPER});
    const double *sums = gs_reduce_columns(w, terms, GS_SUM_ABS);
    gs_rewind(w, mark);
    return sums;
}

/* The reciprocal condition number of each matrix, after equilibrating its rows and then its
 * columns. */
static const double *equilibrated_condition(gs_workspace *w, gs_matrix a) {
    gs_mark mark = gs_mark_of(w);
    gs_workspace wide = {w->device, gs_promote(w->dtype, a.dtype), w->call, .status = w->status};
    gs_matrix scaled = gs_new_copy(&wide, a, GS_FULL);
    gs_equilibrate_columns(&wide, gs_transposed(scaled));
    gs_equilibrate_columns(&wide, scaled);
    GS_DO(w, wide.status);
    const double *conditions = gs_download(w, gs_reciprocal_condition(w, scaled));
    gs_workspace_end(&wide);
    gs_rewind(w, mark);
    return conditions;
}

/* A pivot is negligible if it is no larger than the rounding error in the sum that produced it. A
 * somewhat larger pivot may still be only rounding error, inherited from earlier steps. Such a
 * pivot is negligible if the equilibrated matrix's reciprocal condition number is below 2 epsilon.
 * Neither test rejects a matrix that is merely badly scaled. */
size_t gs_find_negligible_pivot(gs_workspace *w, gs_matrix a, gs_matrix factors,
                                const double *pivots, const double *max_abs) {
    const size_t n = factors.rows;
    const double epsilon = gs_epsilon(w), threshold = fmin(1024 * (double)n * epsilon, 0x1p-10);
    const double *terms = NULL, *conditions = NULL;
    for (size_t i = 0; gs_workspace_ok(w) && i < factors.count * n; i++) {
        double pivot = fabs(pivots[i]);
        if (pivot > threshold * max_abs[i / n])
            continue;
        terms = terms ? terms : sum_pivot_terms(w, factors);
        if (!gs_workspace_ok(w) || pivot > threshold * terms[i])
            continue;
        if (!(pivot > 4 * epsilon * terms[i]))
            return i;
        conditions = conditions ? conditions : equilibrated_condition(w, a);
        if (gs_workspace_ok(w) && conditions[i / n] < 2 * epsilon)
            return i;
    }
    return SIZE_MAX;
}
