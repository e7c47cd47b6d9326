/* Elementwise operations on the CPU. The SIMD loops take only contiguous blocks of one dtype. Any
 * other array is converted, a block at a time, through a buffer that stays in cache. */
#include "array/map.h"
#include "base/size.h"
#include "base/system.h"

GS_SIMD_NUMBER_VARIANTS(gs_map_loops, gs_map_variants);

enum { BLOCK = 512, TASK_ELEMENTS = 16 << 10 };

typedef struct {
    const gs_map *map;
    gs_dtype dtype, result; /* the types that the loop reads and writes */
    size_t count;
    gs_host_array arrays[GS_NDITER_ARRAYS];
} map_job;

static void run_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const map_job *job = context;
    const gs_map *map = job->map;
    const gs_map_loops *loops = GS_SIMD_CHOOSE(gs_map_variants, gs_compute_of(job->dtype));
    _Alignas(GS_ALIGNMENT) char buffers[GS_NDITER_ARRAYS][BLOCK * sizeof(double)];
    size_t start = task * TASK_ELEMENTS, end = gs_min(start + TASK_ELEMENTS, job->count);
    for (size_t first = start; first < end; first += BLOCK) {
        size_t count = gs_min(BLOCK, end - first);
        const void *inputs[GS_MAX_INPUTS] = {NULL};
        for (int k = 1; k <= gs_operations[map->operation].inputs; k++) {
            const gs_host_array *input = &job->arrays[k];
            const void *in_place = gs_host_contiguous_range(input, first, count, job->dtype);
            if (!in_place && (map->arrays[k] || first == start))
                gs_host_read(input, first, count, job->dtype, buffers[k]);
            inputs[k - 1] = in_place ? in_place : buffers[k];
        }
        void *in_place = gs_host_contiguous_range(&job->arrays[0], first, count, job->result);
        loops->run(map->operation, job->dtype, count, in_place ? in_place : buffers[0], inputs);
        if (!in_place)
            gs_host_write(&job->arrays[0], first, count, job->result, buffers[0]);
    }
}

static void to_host_array(const gs_map *map, const gs_nditer *iter, int k, gs_host_array *host) {
    const gs_array *array = map->arrays[k];
    host->data =
        array ? gs_array_address(array, iter->offset[k]) : (const char *)&map->constants[k - 1];
    host->dtype = array ? array->dtype : gs_compute_dtype(map->dtype);
    host->swapped = false;
    host->shape.dimensions = (int)iter->axes;
    for (size_t axis = 0; axis < iter->axes; axis++) {
        host->shape.extent[iter->axes - 1 - axis] = iter->extent[axis];
        host->stride[iter->axes - 1 - axis] =
            iter->stride[k][axis] * (ptrdiff_t)gs_dtypes[host->dtype].size;
    }
    gs_host_merge_axes(host);
}

gs_status gs_map_on_cpu(void *context, const gs_nditer *iter, gs_call *call) {
    const gs_map *map = context;
    const gs_operation_info *operation = &gs_operations[map->operation];
    map_job job;
    job.map = map;
    job.dtype = map->dtype == GS_FLOAT16 ? GS_FLOAT32 : map->dtype;
    job.result = operation->typing == GS_PREDICATE ? GS_BOOL : job.dtype;
    job.count = gs_nditer_line_count(iter) * iter->extent[0];
    for (int k = 0; k <= operation->inputs; k++)
        to_host_array(map, iter, k, &job.arrays[k]);
    return gs_parallel(gs_divide_up(job.count, TASK_ELEMENTS), run_task, &job, call);
}
