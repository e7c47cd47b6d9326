/* A design: a GLM's dimensions and types, and its data on the device, in the layout of
 * kernels/glm/layout.h. */
#ifndef GS_MODELS_GLM_DATA_DESIGN_H
#define GS_MODELS_GLM_DATA_DESIGN_H

#include "design/stored_terms.h"
#include "design/tiled_matrix.h"
#include "kernels/glm/layout.h"
#include "models/glm/family.h"

/* Evaluating a row function costs about as much as this many more columns. */
enum { GS_ROW_COST = 16 };

enum {
    /* Of dense columns. It keeps a tile of float64 well within one piece of a transfer. */
    GS_GLM_MAX_COLUMNS = 32768,
    GS_GLM_MAX_TERM_COLUMNS = 1 << 24, /* of all columns, with those of factors and sparse ones */
    GS_GLM_MAX_CLASSES = 256,          /* a work-item keeps a total for each cutpoint */
    GS_MAX_ROW_VECTORS = 32,           /* the most per-row vectors that are uploaded together */
};

/* What a pass over a design with terms reads and writes for each level (design/terms.h). Both
 * arrays have a row for each level, and a column for each of the pass's coefficient blocks. */
typedef struct {
    size_t blocks;
    gs_buffer effects; /* in the compute type */
    double *gradients; /* NULL unless the pass computes them */
} gs_level_arrays;

/* Copying the struct shares the buffers. The design of a whole model has no buffers: they belong to
 * the designs of its row chunks (row_chunks.h). */
typedef struct {
    gs_device *device;
    const gs_family *family;
    gs_dtype storage; /* the type of x */
    gs_dtype compute; /* the type of the other buffers, and of the passes' arithmetic */
    size_t rows, columns, tiles;
    /* Linear predictors for each row: 1, or one for each class after the first. */
    size_t predictors;
    /* Auxiliary parameters, which follow the coefficients: one scalar, or the cutpoints. */
    size_t aux_count;
    /* The power of the variance, or the size of the log barrier that keeps the means off a boundary
     * (fit/search.c). It is the `parameter` of kernels/math/glm/row.h. */
    double row_parameter;
    /* The device holds (y - y_centre) / y_scale and (offset - offset_centre) / y_scale, so that
     * float32 wastes no digits on their means. y is centred and scaled only for least squares. */
    double y_centre, y_scale, offset_centre;
    gs_buffer x, y;
    gs_buffer trials, weights, offset, folds; /* each may be empty */
    /* NULL, or while a query is answered, the subset of the rows for each of its vectors. */
    const double *subsets;
    /* NULL if every column is dense. Otherwise `x` has only the dense columns, and a row chunk's
     * design has the rest in `stored_terms`. */
    const gs_terms *terms;
    const gs_stored_terms *stored_terms;
    const gs_level_arrays *levels; /* set only within a pass (passes/ops.h) */
} gs_glm_design;

static inline bool gs_glm_is_single(const gs_glm_design *design) {
    return design->compute == GS_FLOAT32;
}

static inline size_t gs_glm_cutpoint_count(const gs_glm_design *design) {
    return gs_has_cutpoints(design->family) ? design->aux_count : 0;
}

/* The number of classes, or 0 for a family without classes. */
static inline size_t gs_glm_classes(const gs_glm_design *design) {
    return gs_has_classes(design->family) ? gs_max(design->predictors, design->aux_count) + 1 : 0;
}

/* A standardized vector holds the parameters for the stored, centred and scaled columns. It has a
 * block for each predictor, then the auxiliary parameters. A block is a constant, then a
 * coefficient for each column. */
static inline size_t gs_glm_coefficient_count(const gs_glm_design *design) {
    return design->predictors * (design->columns + 1);
}

static inline size_t gs_glm_standardized_size(const gs_glm_design *design) {
    return gs_glm_coefficient_count(design) + design->aux_count;
}

/* The totals that a pass gives for one vector: the value, which is minus half the deviance, then
 * its gradient. */
static inline size_t gs_glm_total_count(const gs_glm_design *design) {
    return GS_CONSTANT_TOTAL + gs_glm_standardized_size(design);
}

static inline size_t gs_glm_dense_count(const gs_glm_design *design) {
    return design->terms ? design->terms->dense_count : design->columns;
}

/* The dense columns. */
static inline gs_tiled_matrix gs_glm_x(const gs_glm_design *design) {
    return (gs_tiled_matrix){design->storage, gs_glm_dense_count(design), design->tiles, design->x};
}

static inline size_t gs_glm_tile_bytes(const gs_glm_design *design) {
    gs_tiled_matrix x = gs_glm_x(design);
    return gs_tile_bytes(&x);
}

/* Allocates `count` values of the compute type for each row, the padding included. */
static inline gs_status gs_glm_allocate_rows(const gs_glm_design *design, size_t count,
                                             gs_buffer *buffer, gs_call *call) {
    size_t tile_bytes = count * GS_TILE_ROWS * gs_dtypes[design->compute].size;
    return gs_buffer_allocate(buffer, design->device, gs_size_product(design->tiles, tile_bytes),
                              call);
}

#endif
