/* Elementwise operations on the CPU. The loops see only contiguous blocks of one type: an array is
 * used where it lies if it is such, and otherwise passes through a buffer that stays in cache. */
#include "array/map.h"
#include "base/size.h"
#include "base/system.h"

GS_SIMD_NUMBER_VARIANTS(gs_map_loops, gs_map_variants);

enum { BLOCK = 512, TASK_ELEMENTS = 16 << 10 };

typedef struct {
    const gs_map *map;
    gs_dtype dtype, result; /* that the loop reads and writes */
    size_t count;
    gs_host_array arrays[GS_WALK_ARRAYS];
} map_job;

static void run_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const map_job *job = context;
    const gs_map *map = job->map;
    const gs_map_loops *loops = GS_SIMD_CHOOSE(gs_map_variants, gs_compute_of(job->dtype));
    _Alignas(GS_ALIGNMENT) char buffers[GS_WALK_ARRAYS][BLOCK * sizeof(double)];
    size_t start = task * TASK_ELEMENTS, end = gs_min(start + TASK_ELEMENTS, job->count);
    for (size_t first = start; first < end; first += BLOCK) {
        size_t count = gs_min(BLOCK, end - first);
        const void *inputs[GS_MAX_INPUTS] = {NULL};
        for (int k = 1; k <= gs_operations[map->operation].inputs; k++) {
            const gs_host_array *input = &job->arrays[k];
            const void *window = gs_host_window(input, first, count, job->dtype);
            if (!window && (map->arrays[k] || first == start))
                gs_host_read(input, first, count, job->dtype, buffers[k]);
            inputs[k - 1] = window ? window : buffers[k];
        }
        void *window = gs_host_window(&job->arrays[0], first, count, job->result);
        loops->run(map->operation, job->dtype, count, window ? window : buffers[0], inputs);
        if (!window)
            gs_host_write(&job->arrays[0], first, count, job->result, buffers[0]);
    }
}

static void describe(const gs_map *map, const gs_walk *walk, int k, gs_host_array *host) {
    const gs_array *array = map->arrays[k];
    host->data =
        array ? gs_array_address(array, walk->offset[k]) : (const char *)&map->constants[k - 1];
    host->dtype = array ? array->dtype : gs_compute_dtype(map->dtype);
    host->swapped = false;
    host->shape.dimensions = (int)walk->axes;
    for (size_t axis = 0; axis < walk->axes; axis++) {
        host->shape.extent[walk->axes - 1 - axis] = walk->extent[axis];
        host->stride[walk->axes - 1 - axis] =
            walk->stride[k][axis] * (ptrdiff_t)gs_dtypes[host->dtype].size;
    }
    gs_host_merge_axes(host);
}

gs_status gs_map_on_cpu(void *context, const gs_walk *walk, gs_call *call) {
    const gs_map *map = context;
    const gs_operation_info *operation = &gs_operations[map->operation];
    map_job job;
    job.map = map;
    job.dtype = map->dtype == GS_FLOAT16 ? GS_FLOAT32 : map->dtype;
    job.result = operation->typing == GS_TESTS ? GS_BOOL : job.dtype;
    job.count = gs_walk_lines(walk) * walk->extent[0];
    for (int k = 0; k <= operation->inputs; k++)
        describe(map, walk, k, &job.arrays[k]);
    return gs_parallel(gs_divide_up(job.count, TASK_ELEMENTS), run_task, &job, call);
}
