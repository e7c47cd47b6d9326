/* The passes on an OpenCL device. The value and gradient are in totals_opencl.c. */
#include <stdio.h>

#include "backend/opencl/totals.h"
#include "base/system.h"
#include "models/glm/passes/launch.h"

enum {
    GRAM_DIM = 16,       /* GROUP_DIM in glm_gram.cl */
    NARROW_DIM = 4,      /* the dimension of glm_gram_narrow's submatrices */
    NARROW_COLUMNS = 87, /* the most columns at which each such submatrix gets a work-item */
    STAGED_BYTES = 24 << 10,
};

/* Long work is cut into slices, and the host checks for Ctrl-C between them. The slices start small
 * enough for a slow device, and grow while they finish quickly. */
static const double slice_seconds = 0.05;

static size_t first_slice_products(const gs_glm_design *design) {
    return ((size_t)16 << 20) * design->device->compute_units;
}

static gs_status end_slice(const gs_glm_design *design, double started, bool is_last, size_t *slice,
                           gs_call *call) {
    if (!is_last)
        GS_TRY(gs_device_synchronize(design->device, call));
    if (gs_seconds() - started < slice_seconds / 4)
        *slice *= 4;
    return gs_poll(call);
}

static size_t row_groups(size_t tiles) {
    return gs_divide_up(tiles * GS_TILE_ROWS, GS_GROUP_SIZE);
}

static gs_status launch_products(const gs_glm_design *design, const gs_products_job *job,
                                 const gs_buffer *coef_blocks, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_kernel(design, "glm_predict", "", &kernel, call));
    size_t tile_products = GS_TILE_ROWS * (job->count + 1) *
                           (design->columns + 1 + (design->levels ? GS_ROW_COST : 0));
    size_t slice = gs_divide_up(first_slice_products(design), tile_products);
    for (size_t first = 0, end; first < design->tiles; first = end) {
        end = gs_min(first + slice, design->tiles);
        const gs_cl_argument arguments[] = {
            GS_CL_BUFFER(&design->x),        GS_CL_ULONG(first * GS_TILE_ROWS),
            GS_CL_ULONG(end * GS_TILE_ROWS), GS_CL_UINT(design->columns),
            GS_CL_BUFFER(coef_blocks),       GS_CL_UINT(job->count),
            GS_CL_UINT(job->wants_squares),  GS_CL_BUFFER(job->result)};
        double started = gs_seconds();
        GS_TRY(gs_glm_launch(design, kernel, row_groups(end - first), arguments,
                             GS_COUNT(arguments), NULL, 0, call));
        GS_TRY(end_slice(design, started, end == design->tiles, &slice, call));
    }
    return GS_OK;
}

static gs_status products(const gs_glm_design *design, const gs_products_job *job, gs_call *call) {
    size_t padded = gs_round_up(gs_max(job->count, 1), GS_GLM_BATCH_PADDING);
    gs_buffer coef_blocks;
    gs_status status = gs_glm_upload(
        design, job->coef_blocks, padded * (design->columns + 1) * gs_dtypes[design->compute].size,
        &coef_blocks, call);
    if (status == GS_OK)
        status = launch_products(design, job, &coef_blocks, call);
    gs_buffer_release(&coef_blocks);
    return status;
}

static gs_status weights(const gs_glm_design *design, const void *vector, bool wants_expected,
                         gs_buffer *result, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_family_kernel(design, "glm_weights", "", &kernel, call));
    gs_buffer uploaded;
    gs_status status = gs_glm_upload(design, vector, gs_glm_vector_bytes(design), &uploaded, call);
    const gs_cl_argument arguments[] = {GS_GLM_DATA_ARGUMENTS(design), GS_CL_UINT(design->columns),
                                        GS_CL_BUFFER(&uploaded), GS_CL_UINT(wants_expected),
                                        GS_CL_BUFFER(result)};
    if (status == GS_OK)
        status = gs_glm_launch(design, kernel, row_groups(design->tiles), arguments,
                               GS_COUNT(arguments), NULL, 0, call);
    gs_buffer_release(&uploaded);
    return status;
}

static gs_status softmax(const gs_glm_design *design, gs_buffer *predictors, gs_buffer *values,
                         gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_family_kernel(design, "glm_softmax", "", &kernel, call));
    int32_t subset = design->subsets ? (int32_t)design->subsets[0] : 0;
    const gs_cl_argument arguments[] = {GS_GLM_DATA_ARGUMENTS(design),
                                        GS_CL_UINT(design->predictors),
                                        {sizeof subset, &subset},
                                        GS_CL_BUFFER(predictors),
                                        GS_CL_BUFFER(values)};
    return gs_cl_launch(kernel, row_groups(design->tiles), arguments, GS_COUNT(arguments), call);
}

static size_t gram_dim(const gs_glm_design *design, bool has_vectors) {
    if (!has_vectors && design->columns <= NARROW_COLUMNS)
        return NARROW_DIM;
    const size_t small = (size_t)2 * GRAM_DIM;
    return design->columns < small ? small : 2 * small;
}

static gs_status launch_gram(const gs_glm_design *design, const gs_gram_job *job, size_t segments,
                             gs_buffer *partials, gs_call *call) {
    char options[48];
    snprintf(options, sizeof options, "-DGS_ITEM_DIM=%zu", job->dim / GRAM_DIM);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_kernel(design, "glm_gram", options, &kernel, call));
    size_t round_products = partials->bytes / GS_TOTAL_BYTES * GS_TILE_ROWS;
    size_t slice = gs_divide_up(first_slice_products(design), round_products) * segments;
    for (size_t first = 0, end; first < design->tiles; first = end) {
        end = gs_min(first + slice, design->tiles);
        const gs_cl_argument arguments[] = {
            GS_CL_BUFFER(&design->x),    GS_CL_BUFFER(job->weights),
            GS_CL_BUFFER(job->vectors),  GS_CL_UINT(job->vector_count),
            GS_CL_UINT(design->columns), GS_CL_UINT(job->count),
            GS_CL_ULONG(first),          GS_CL_ULONG(end),
            GS_CL_BUFFER(partials)};
        double started = gs_seconds();
        GS_TRY(gs_cl_launch(kernel, segments * job->count, arguments, GS_COUNT(arguments), call));
        GS_TRY(end_slice(design, started, end == design->tiles, &slice, call));
    }
    return GS_OK;
}

/* glm_gram_narrow is about as quick as a gradient, so it needs no slices. */
static gs_status narrow_gram(const gs_glm_design *design, const gs_gram_job *job, gs_call *call) {
    size_t quads = gs_divide_up(design->columns + 1, NARROW_DIM);
    size_t tile_bytes = quads * NARROW_DIM * GS_TILE_ROWS * gs_dtypes[design->compute].size;
    size_t step_rows =
        gs_clamp(STAGED_BYTES / tile_bytes * GS_TILE_ROWS, GS_TILE_ROWS, GS_GROUP_SIZE);
    char options[64];
    snprintf(options, sizeof options, "-DGS_QUADS=%zu -DGS_STEP_ROWS=%zu", quads, step_rows);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_kernel(design, "glm_gram_narrow", options, &kernel, call));
    size_t entries = job->count * NARROW_DIM * NARROW_DIM;
    size_t segments =
        gs_min(6 * design->device->compute_units, gs_divide_up(design->rows, step_rows));
    gs_buffer partials;
    GS_TRY(gs_glm_allocate_partials(design, segments, entries, &partials, call));
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(&design->x), GS_CL_BUFFER(job->weights),
                                        GS_CL_UINT(design->columns), GS_CL_ULONG(design->rows),
                                        GS_CL_BUFFER(&partials)};
    return gs_glm_collect(gs_cl_launch(kernel, segments, arguments, GS_COUNT(arguments), call),
                          &partials, entries, job->entries, call);
}

static gs_status gram(const gs_glm_design *design, const gs_gram_job *job, gs_call *call) {
    if (job->dim == NARROW_DIM)
        return narrow_gram(design, job, call);
    size_t entries = job->count * job->dim * job->dim;
    size_t segments = gs_clamp(4 * design->device->compute_units / job->count, 1, design->tiles);
    gs_buffer partials;
    GS_TRY(gs_glm_allocate_partials(design, segments, entries, &partials, call));
    return gs_glm_collect(launch_gram(design, job, segments, &partials, call), &partials, entries,
                          job->entries, call);
}

const gs_glm_ops gs_glm_opencl_ops = {gs_glm_opencl_totals,    products, weights, gram_dim, gram,
                                      GS_GLM_FUSED_PREDICTORS, softmax};
