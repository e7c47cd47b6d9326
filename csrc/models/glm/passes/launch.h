/* Helpers for launching the GLM's OpenCL kernels. The rows are cut into segments. Work-groups write
 * each segment's partial totals, which a second kernel adds in a fixed order. */
#ifndef GS_MODELS_GLM_PASSES_LAUNCH_H
#define GS_MODELS_GLM_PASSES_LAUNCH_H

#include "backend/opencl/kernel.h"
#include "models/glm/passes/ops.h"

/* The arguments that match GLM_DATA in kernels/glm/family.h. */
#define GS_GLM_DATA_ARGUMENTS(design)                                                              \
    GS_CL_BUFFER(&(design)->x), GS_CL_BUFFER(&(design)->y), GS_CL_BUFFER(&(design)->trials),       \
        GS_CL_BUFFER(&(design)->weights), GS_CL_BUFFER(&(design)->offset),                         \
        GS_CL_BUFFER(&(design)->folds), GS_CL_ULONG((design)->rows)

/* Launches a kernel that ends in LEVEL_DATA (kernels/glm/levels.h). `arguments` are those before
 * it. `scores` may be NULL if the kernel writes none. */
gs_status gs_glm_launch(const gs_glm_design *design, const gs_cl_kernel *kernel, size_t groups,
                        const gs_cl_argument *arguments, size_t count, const gs_buffer *scores,
                        size_t first_block, gs_call *call);

/* The most predictors that glm_tiled, glm_broad and glm_wide take. */
enum { GS_GLM_FUSED_PREDICTORS = 8 };

/* Finds a kernel that is built for the design's storage type. */
gs_status gs_glm_find_kernel(const gs_glm_design *design, const char *name, const char *options,
                             const gs_cl_kernel **kernel, gs_call *call);

/* Finds a kernel that is built for the design's storage type and for its family. */
gs_status gs_glm_find_family_kernel(const gs_glm_design *design, const char *name,
                                    const char *options, const gs_cl_kernel **kernel,
                                    gs_call *call);

/* Allocates `buffer` and copies the data to it. The caller releases `buffer`, whatever the
 * status. */
gs_status gs_glm_upload(const gs_glm_design *design, const void *data, size_t bytes,
                        gs_buffer *buffer, gs_call *call);

gs_status gs_glm_allocate_partials(const gs_glm_design *design, size_t segments, size_t count,
                                   gs_buffer *partials, gs_call *call);

/* `launched` is the status of the launch. If it is GS_OK, the partial totals are added into `sums`.
 * They are released either way. */
gs_status gs_glm_collect(gs_status launched, gs_buffer *partials, size_t count, double *sums,
                         gs_call *call);

/* The `totals` of gs_glm_ops. */
gs_status gs_glm_opencl_totals(const gs_glm_design *design, size_t count, const void *vectors,
                               double *sums, gs_call *call);

#endif
