/* Sums over the rows of a small matrix between each row's channels, times that row's X on both
 * sides. They are in stored coordinates, with the design's weights and a dispersion of 1. */
#ifndef GS_MODELS_GLM_ROWS_INFORMATION_H
#define GS_MODELS_GLM_ROWS_INFORMATION_H

#include "models/glm/rows/rows.h"

typedef enum {
    GS_OBSERVED, /* minus the second derivatives */
    GS_EXPECTED, /* their mean over y; the observed ones for an ordinal model */
    GS_OUTER,    /* the products of the scores */
    GS_GEOMETRY, /* X'X of the rows that count, with no weights: columns + 1 rows in all */
} gs_information_kind;

typedef struct {
    const gs_glm *model;
    gs_information_kind kind;
    const double *stored;   /* not for GS_GEOMETRY */
    const double *emphasis; /* for GS_OUTER: each row's weight, in place of the design's */
    bool with_shape;        /* a negative binomial's is a channel; else a shape's entries are 0 */
} gs_information;

/* The rows of the matrix. */
size_t gs_information_size(const gs_information *wanted);

/* The channels that take part. */
size_t gs_information_channels(const gs_information *wanted);

/* What a row's matrix is multiplied by. */
double gs_information_weight(const gs_information *wanted, const gs_glm_tile *tile, size_t i);

gs_status gs_information_rows(const gs_information *wanted, gs_arena *arena, gs_glm_rows *rows,
                              gs_call *call);

/* The matrix, pulled through a map to stored vectors unless that is NULL. */
gs_status gs_glm_information(const gs_information *wanted, const gs_sparse *to_stored,
                             double *matrix, gs_call *call);

#endif
