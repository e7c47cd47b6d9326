/* Queries: everything that fitting and sampling need from the rows. Each answer is a sum over the
 * rows. So each row chunk or shard answers for its own rows, and the answers are added in order.
 *
 * A vector here is a standardized parameter vector (coordinates.h). The weights are the scaled
 * weights (data/row_data.h), and the dispersion is 1. */
#ifndef GS_MODELS_GLM_QUERY_H
#define GS_MODELS_GLM_QUERY_H

#include "models/glm/model.h"

typedef enum {
    GS_TOTALS,      /* minus half the deviance, and its gradient, for each vector */
    GS_INFORMATION, /* the matrix that the query's `information` names */
    /* A square R for which R'R is that matrix. Such answers are stacked and merged by QR, not
     * added. */
    GS_R_FACTOR,
    GS_FIRTH, /* the gradient of Firth's term, times the weight unit */
    /* For each predictor, X' (centre - total offset), over the active rows. */
    GS_RESIDUAL_PRODUCT,
    /* The derivative, and minus the second derivative, by the parameter of a GS_AUX_ROW. */
    GS_AUX_DERIVATIVES,
    GS_PEARSON,  /* the sum of the squared Pearson residuals, with the user's weights */
    GS_CLUSTERS, /* as GS_R_FACTOR, for the clusters' scores; sent only to shards */
    /* The matrix that `information` names, at the first vector, times the second vector. Here
     * GS_GRAM acts on each coefficient block, and GS_SCORE_PRODUCTS needs a family without classes.
     */
    GS_CURVATURE_PRODUCT,
    /* For each of gs_moment_blocks, X'W 1 and the diagonal of X'WX; then the cutpoints' entries on
     * the diagonal of that matrix. The two Gram kinds fill only the first block. */
    GS_CURVATURE_MOMENTS,
    /* For each of gs_event_sides, the sums of the constant and of the columns over some active
     * rows: first those whose y is above 0, and then those whose y is below its trials. */
    GS_EVENT_COUNTS,
    GS_QUERY_KINDS
} gs_query_kind;

typedef enum {
    GS_OBSERVED,       /* minus the second derivatives */
    GS_EXPECTED,       /* their expectation over y; with cutpoints, the same as GS_OBSERVED */
    GS_SCORE_PRODUCTS, /* the outer products of the scores: the meat of a sandwich */
    /* X'WX with the rows' weights times their trials; only for GS_CURVATURE_MOMENTS */
    GS_WEIGHTED_GRAM,
    GS_GRAM, /* unweighted X'X of the active rows, with the constant as column 0 */
} gs_information_kind;

/* A root of the inverse of the expected information: coefficient blocks whose outer products sum to
 * that inverse. It gives the diagonal of the hat matrix, the leverages. */
typedef struct {
    size_t count;
    const double *coef_blocks;
} gs_hat;

/* Some of the columns of X, in ascending order. The indices are doubles, as in a message. */
typedef struct {
    size_t count;
    const double *columns;
} gs_selection;

/* The j-th of the selected columns. An empty selection stands for all the columns. */
static inline size_t gs_selected_column(gs_selection selection, size_t j) {
    return selection.count ? (size_t)selection.columns[j] : j;
}

typedef struct gs_row_curvature gs_row_curvature; /* see rows/curvature.h */

typedef struct {
    gs_query_kind kind;
    /* The number of vectors: any for GS_TOTALS, 2 for GS_CURVATURE_PRODUCT, and otherwise 1, or 0
     * if none is needed. */
    size_t count;
    const double *standardized;
    /* NULL, or for each vector the subset of the rows to sum over (kernels/glm/layout.h). It is for
     * GS_TOTALS, GS_CURVATURE_MOMENTS, and the observed or expected GS_INFORMATION. */
    const double *subsets;
    /* If not empty, that GS_INFORMATION is of a model with only these columns. The vector has all
     * the columns, and must be 0 in the others. */
    gs_selection selection;
    gs_information_kind information;
    /* Include the parameter of a GS_AUX_ROW; otherwise a scalar auxiliary parameter's entries are
     * 0. */
    bool with_aux;
    /* GS_SCORE_PRODUCTS divides each row's product by this power of 1 - leverage. */
    int leverage_power;
    bool skips_exact_rows; /* leave out a row whose leverage is 1, instead of failing */
    gs_hat hat;            /* for the leverage, and for GS_FIRTH */
    double centre;         /* for GS_RESIDUAL_PRODUCT */
    /* For GS_TOTALS and GS_INFORMATION: an estimate from the subsample is enough. */
    bool uses_subsample;
    /* 0, or a seed for the probe residuals of rows/probe.h. Those residuals then replace centre -
     * total offset in GS_RESIDUAL_PRODUCT, and the scores in GS_CLUSTERS. In the R factor of
     * GS_GRAM, they multiply the rows. */
    uint32_t probe;
    /* NULL, or where a model of one row chunk keeps the rows' weights between queries of the
     * curvature at the same vector. Shards do not receive it. */
    gs_row_curvature *kept;
} gs_query;

/* The number of columns that the answer covers. */
static inline size_t gs_query_columns(const gs_glm_design *design, const gs_query *query) {
    return query->selection.count ? query->selection.count : design->columns;
}

/* The dimension of the query's matrix or R factor. */
static inline size_t gs_query_dim(const gs_glm_design *design, const gs_query *query) {
    size_t dim = gs_query_columns(design, query) + 1;
    return query->information == GS_GRAM ? dim : design->predictors * dim + design->aux_count;
}

static inline bool gs_is_stacked(const gs_query *query) {
    return query->kind == GS_R_FACTOR || query->kind == GS_CLUSTERS;
}

/* A GS_INFORMATION query at a standardized vector. For GS_GRAM the vector is NULL. */
static inline gs_query gs_information_at(gs_information_kind kind, const double *standardized) {
    return (gs_query){.kind = GS_INFORMATION,
                      .count = standardized != NULL,
                      .standardized = standardized,
                      .information = kind};
}

static inline bool gs_asks_curvature(const gs_query *query) {
    return query->kind == GS_CURVATURE_PRODUCT || query->kind == GS_CURVATURE_MOMENTS;
}

/* One block for each predictor. If each class has a predictor, the reference class's follows. */
static inline size_t gs_moment_blocks(const gs_glm_design *design) {
    return design->predictors + gs_has_class_predictors(design->family);
}

static inline size_t gs_event_sides(const gs_glm_design *design) {
    return 1 + gs_has_probability_mean(design->family);
}

/* Converts one block of GS_CURVATURE_MOMENTS, for `dim` - 1 columns, to the first `size` inputs of
 * a map to standardized vectors. Each input may move the constant and one column. */
void gs_pull_moments(const gs_sparse *map, size_t dim, size_t size, const double *moments,
                     double *sums, double *squares);

size_t gs_answer_size(const gs_glm_design *design, const gs_query *query);

#endif
