/* All that fitting and sampling ask of the rows. Each answer is a sum over them, so blocks and
 * parts answer for their own rows, and the answers are added in order.
 *
 * Vectors are stored ones, weights are in the design's unit, and the dispersion is 1. */
#ifndef GS_MODELS_GLM_QUERY_H
#define GS_MODELS_GLM_QUERY_H

#include "models/glm/model.h"

typedef enum {
    GS_TOTALS,      /* the passes' value and gradient, for each vector */
    GS_INFORMATION, /* the information matrix that `information` names */
    GS_R_FACTOR, /* a square R whose R'R is that matrix. Such answers are stacked, and not added. */
    GS_FIRTH,    /* the gradient of Firth's term, times the unit of the weights */
    GS_RESIDUAL_PRODUCT, /* for each predictor, X' times `centre` less the shifts, over the rows
                            that count */
    GS_AUX_DERIVATIVES,  /* a negative binomial's slope and bend by its shape */
    GS_PEARSON,  /* the sum of the squares of Pearson's residuals, with the caller's weights */
    GS_CLUSTERS, /* as GS_R_FACTOR, of the clusters' scores. Only parts are asked this. */
    GS_QUERY_KINDS
} gs_query_kind;

typedef enum {
    GS_OBSERVED,       /* minus the second derivatives */
    GS_EXPECTED,       /* their mean over y; the observed ones for an ordinal model */
    GS_SCORE_PRODUCTS, /* the products of the scores */
    GS_GRAM,           /* X'X of the rows that count, with no weights: columns + 1 rows in all */
} gs_information_kind;

/* Blocks of coefficients whose outer products sum to the inverse of the expected information. */
typedef struct {
    size_t count;
    const double *coef_blocks;
} gs_hat;

typedef struct {
    gs_query_kind kind;
    size_t count; /* of vectors: any for GS_TOTALS, and else 1, or 0 if none is needed */
    const double *standardized;
    gs_information_kind information;
    bool with_aux;         /* a negative binomial's is a channel; else a shape's entries are 0 */
    int leverage_power;    /* GS_SCORE_PRODUCTS divides each row's product by this power of 1 -
                              leverage, */
    bool skips_exact_rows; /* and leaves out a row whose leverage is 1, where it would fail */
    gs_hat hat;            /* for the leverage, and for GS_FIRTH */
    double centre;         /* for GS_RESIDUAL_PRODUCT */
    bool uses_subsample; /* for GS_TOTALS and GS_INFORMATION: an estimate from the sample will do */
    /* 0, or the seed of rows/probe.h, whose residuals then take the place of the excess in
     * GS_RESIDUAL_PRODUCT and of the scores in GS_CLUSTERS, and multiply the rows of GS_GRAM's
     * triangle.
     */
    uint32_t probe;
} gs_query;

/* The rows of a matrix or triangle. */
static inline size_t gs_query_dim(const gs_glm_design *design, const gs_query *query) {
    return query->information == GS_GRAM ? design->columns + 1 : gs_glm_standardized_size(design);
}

static inline bool gs_is_stacked(const gs_query *query) {
    return query->kind == GS_R_FACTOR || query->kind == GS_CLUSTERS;
}

/* A query for such a matrix. GS_GRAM has no vector. */
static inline gs_query gs_information_at(gs_information_kind kind, const double *standardized) {
    return (gs_query){.kind = GS_INFORMATION,
                      .count = standardized != NULL,
                      .standardized = standardized,
                      .information = kind};
}

size_t gs_answer_size(const gs_glm_design *design, const gs_query *query);

#endif
