/* The operations that each back end supplies to passes.c. Parameter vectors and coefficient blocks
 * here have the compute type, and the layout of kernels/glm/layout.h.
 *
 * The design that an operation gets is a dense view (levels.h), so its columns are the dense ones.
 * If its `levels` is set, the linear predictors also have those levels' effects. */
#ifndef GS_MODELS_GLM_PASSES_OPS_H
#define GS_MODELS_GLM_PASSES_OPS_H

#include "models/glm/data/design.h"

/* The most parameter vectors in one pass. Well below this number, a pass is already limited by
 * arithmetic and not by memory. */
enum { GS_GLM_MAX_BATCH = 32 };

/* A batch of parameter vectors or coefficient blocks is padded with zeros to a multiple of this
 * many. */
enum { GS_GLM_BATCH_PADDING = 8 };

typedef struct {
    const void *coef_blocks;
    size_t count;
    bool wants_squares;
    gs_buffer *result;
} gs_products_job;

/* A request for X'WX or X'V. W is the diagonal matrix of `weights`. V is `vectors`: not parameter
 * vectors, but `vector_count` columns that have a value for each row, tiled as X is. The result is
 * cut into the square submatrices that gs_locate_submatrix numbers. Of a submatrix on the diagonal
 * of X'WX, only the lower triangle is read. */
typedef struct {
    const gs_buffer *weights, *vectors; /* exactly one of the two is empty */
    size_t vector_count;
    size_t dim, count;
    double *entries; /* `count` submatrices, each `dim` by `dim` */
} gs_gram_job;

typedef struct {
    gs_status (*totals)(const gs_glm_design *design, size_t count, const void *vectors,
                        double *totals, gs_call *call);
    gs_status (*products)(const gs_glm_design *design, const gs_products_job *job, gs_call *call);
    gs_status (*weights)(const gs_glm_design *design, const void *vector, bool wants_expected,
                         gs_buffer *result, gs_call *call);
    size_t (*gram_dim)(const gs_glm_design *design, bool has_vectors);
    gs_status (*gram)(const gs_glm_design *design, const gs_gram_job *job, gs_call *call);

    /* The most linear predictors that `totals` can take. With more, a pass has three steps:
     * `products` computes the predictors, `softmax` turns them into scores and writes each row's
     * log-likelihood to `values`, and `gram` computes X'V with the scores as V. */
    size_t max_predictors;
    gs_status (*softmax)(const gs_glm_design *design, gs_buffer *predictors, gs_buffer *values,
                         gs_call *call);
} gs_glm_ops;

extern const gs_glm_ops gs_glm_cpu_ops, gs_glm_opencl_ops;

static inline const gs_glm_ops *gs_glm_ops_of(const gs_glm_design *design) {
    return design->device->opencl ? &gs_glm_opencl_ops : &gs_glm_cpu_ops;
}

static inline size_t gs_glm_vector_size(const gs_glm_design *design) {
    return gs_glm_coefficient_count(design) + GS_ROW_PARAMETERS(gs_glm_cutpoint_count(design)) +
           (design->subsets != NULL);
}

static inline size_t gs_glm_vector_bytes(const gs_glm_design *design) {
    return gs_glm_vector_size(design) * gs_dtypes[design->compute].size;
}

#endif
