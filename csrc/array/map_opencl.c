/* Launches the OpenCL kernel for elementwise operations. */
#include <stdlib.h>

#include "array/map.h"
#include "array/variant.h"
#include "base/size.h"

/* Whether every line (1-D slice along the innermost axis) of array k can be accessed in aligned
 * quads (four consecutive elements). */
static bool is_aligned(const gs_nditer *iter, int k) {
    bool aligned = iter->stride[k][0] == 1 && iter->offset[k] % GS_QUAD == 0;
    for (size_t axis = 1; axis < iter->axes; axis++)
        aligned = aligned && iter->stride[k][axis] % GS_QUAD == 0;
    return aligned;
}

static bool is_transposed(const gs_nditer *iter, int k) {
    return iter->axes > 1 && iter->extent[1] >= 8 && llabs(iter->stride[k][1]) == 1 &&
           llabs(iter->stride[k][0]) > 1;
}

static void choose_access(const gs_map *map, gs_map_job *job) {
    bool inputs_aligned = true, transposed = false;
    for (int k = 1; k < GS_NDITER_ARRAYS; k++) {
        inputs_aligned = inputs_aligned && (!map->arrays[k] || is_aligned(&job->iter, k));
        transposed = transposed || is_transposed(&job->iter, k);
    }
    /* A GPU fetches 32 bytes at once. In a transposed input these belong to adjacent lines, so
     * working on eight lines at once wastes less of each fetch. */
    job->interleave_bits = transposed ? 3 : 0;
    job->inputs_aligned = inputs_aligned && is_aligned(&job->iter, 0);
    job->consecutive = job->inputs_aligned || transposed;
    job->target_aligned = job->consecutive && is_aligned(&job->iter, 0);
}

gs_status gs_map_on_opencl(void *context, const gs_nditer *iter, gs_call *call) {
    const gs_map *map = context;
    gs_map_job job = {
        .traits = GS_TRAIT(map->operation, GS_TRAIT_OPERATION),
        .iter = *iter,
        .lines = gs_nditer_line_count(iter),
        .items = gs_divide_up(iter->extent[0], GS_MAP_ELEMENTS_PER_ITEM(map->dtype != GS_FLOAT64))};
    gs_cl_argument arguments[1 + GS_NDITER_ARRAYS] = {GS_CL_STRUCT(&job)};
    for (int k = 0; k < GS_NDITER_ARRAYS; k++) {
        job.traits |=
            GS_TRAIT(map->arrays[k] ? map->arrays[k]->dtype : GS_NO_DTYPE, GS_TRAIT_MAP_DTYPES + k);
        arguments[1 + k] = gs_cl_array(map->arrays[k]);
    }
    for (int k = 0; k < GS_MAX_INPUTS; k++)
        job.constants[k] = map->constants[k];
    choose_access(map, &job);

    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_variant(gs_array_device(map->arrays[0]), "map", map->dtype, job.traits, "",
                              &kernel, call));
    size_t items = gs_round_up(job.lines, (size_t)1 << job.interleave_bits) * job.items;
    return gs_cl_launch(kernel, gs_divide_up(items, GS_GROUP_SIZE), arguments, GS_COUNT(arguments),
                        call);
}
