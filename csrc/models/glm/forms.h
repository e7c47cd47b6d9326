/* What each back end supplies to passes.c. Here coefficients have the compute type. */
#ifndef GS_MODELS_GLM_FORMS_H
#define GS_MODELS_GLM_FORMS_H

#include "base/size.h"
#include "models/glm/passes.h"

/* The most vectors in one pass. Long before this, arithmetic and not memory sets the pace. */
enum { GS_GLM_MOST_BATCH = 32 };

/* Zeros follow a batch's coefficients, up to a multiple of this many vectors. */
enum { GS_GLM_BATCH_PADDING = 8 };

/* X'WX in the blocks that gs_locate_block numbers. Of a diagonal block, the lower half counts. */
typedef struct {
    size_t side, count;
    double *entries; /* count blocks of side by side */
} gs_gram_blocks;

typedef struct {
    gs_status (*totals)(const gs_glm_design *design, size_t count, const void *coefficients,
                        double *totals, gs_call *call);
    gs_status (*rows)(const gs_glm_design *design, const void *coefficients, bool wants_weight,
                      gs_buffer *result, gs_call *call);
    size_t (*gram_side)(const gs_glm_design *design);
    gs_status (*gram)(const gs_glm_design *design, const gs_buffer *weights,
                      const gs_gram_blocks *blocks, gs_call *call);
} gs_glm_forms;

extern const gs_glm_forms gs_glm_cpu_forms, gs_glm_opencl_forms;

static inline size_t gs_glm_vector_bytes(const gs_glm_design *design) {
    return (design->columns + 1) * gs_dtypes[design->compute].size;
}

#endif
