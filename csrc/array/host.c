/* Reads and writes strided host arrays, a line at a time. A line is a 1-D slice along the innermost
 * axis. */
#include "array/host.h"

#include "backend/cpu/threads.h"
#include "base/size.h"

enum { BLOCK = 512, TASK_ELEMENTS = 32 << 10 };

void gs_host_merge_axes(gs_host_array *array) {
    size_t *extent = array->shape.extent;
    int merged = 0;
    for (int axis = 0; axis < array->shape.dimensions; axis++) {
        if (extent[axis] == 1)
            continue;
        if (merged > 0 &&
            array->stride[merged - 1] == array->stride[axis] * (ptrdiff_t)extent[axis])
            extent[merged - 1] *= extent[axis];
        else
            extent[merged++] = extent[axis];
        array->stride[merged - 1] = array->stride[axis];
    }
    if (merged == 0) {
        extent[merged++] = 1;
        array->stride[0] = (ptrdiff_t)gs_dtypes[array->dtype].size;
    }
    array->shape.dimensions = merged;
}

/* An element's index and address. */
typedef struct {
    size_t index[GS_MAX_DIMENSIONS];
    char *address;
} cursor;

static void seek(const gs_host_array *array, size_t element, cursor *position) {
    position->address = (char *)array->data;
    for (int axis = array->shape.dimensions - 1; axis > 0; axis--) {
        position->index[axis] = element % array->shape.extent[axis];
        position->address += (ptrdiff_t)position->index[axis] * array->stride[axis];
        element /= array->shape.extent[axis];
    }
    position->index[0] = element;
    position->address += (ptrdiff_t)element * array->stride[0];
}

static size_t remaining_in_line(const gs_host_array *array, const cursor *position) {
    int last = array->shape.dimensions - 1;
    return array->shape.extent[last] - position->index[last];
}

/* Moves to the start of the next line, which must exist. */
static void to_next_line(const gs_host_array *array, cursor *position) {
    for (int axis = array->shape.dimensions - 1; axis > 0; axis--) {
        position->address -= (ptrdiff_t)position->index[axis] * array->stride[axis];
        position->index[axis] = 0;
        if (position->index[axis - 1] + 1 < array->shape.extent[axis - 1]) {
            position->index[axis - 1]++;
            position->address += array->stride[axis - 1];
            return;
        }
    }
}

/* Copies elements without conversion: to the array if `writes`, and otherwise from it. */
static void move(const gs_host_array *array, size_t first, size_t count, char *packed,
                 bool writes) {
    size_t size = gs_dtypes[array->dtype].size;
    ptrdiff_t stride = array->stride[array->shape.dimensions - 1];
    cursor position;
    for (seek(array, first, &position);; to_next_line(array, &position)) {
        size_t step = gs_min(remaining_in_line(array, &position), count);
        if (writes)
            gs_copy_elements(position.address, stride, packed, (ptrdiff_t)size, step, size);
        else
            gs_copy_elements(packed, (ptrdiff_t)size, position.address, stride, step, size);
        packed += step * size;
        count -= step;
        if (count == 0)
            return;
    }
}

/* Returns `count` elements from `first` as a gs_run. Its `data` is NULL unless they all lie in one
 * line. */
static gs_run find_run(const gs_host_array *array, size_t first, size_t count) {
    cursor position;
    seek(array, first, &position);
    return (gs_run){count <= remaining_in_line(array, &position) ? position.address : NULL,
                    array->stride[array->shape.dimensions - 1], array->dtype, array->swapped};
}

void *gs_host_contiguous_range(const gs_host_array *array, size_t first, size_t count,
                               gs_dtype dtype) {
    bool is_packed = array->stride[array->shape.dimensions - 1] == (ptrdiff_t)gs_dtypes[dtype].size;
    if (array->dtype != dtype || array->swapped || !is_packed)
        return NULL;
    return (void *)find_run(array, first, count).data;
}

void gs_host_read(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                  void *packed) {
    gs_run run = find_run(array, first, count);
    if (run.data) {
        gs_convert(run, count, dtype, packed);
    } else if (array->dtype == dtype && dtype != GS_BOOL && !array->swapped) {
        move(array, first, count, packed, false);
    } else {
        char raw[BLOCK * sizeof(double)];
        run.data = raw;
        run.stride = (ptrdiff_t)gs_dtypes[array->dtype].size;
        for (size_t done = 0; done < count; done += BLOCK) {
            size_t step = gs_min(BLOCK, count - done);
            move(array, first + done, step, raw, false);
            gs_convert(run, step, dtype, (char *)packed + done * gs_dtypes[dtype].size);
        }
    }
}

void gs_host_write(const gs_host_array *array, size_t first, size_t count, gs_dtype dtype,
                   const void *packed) {
    gs_run run = gs_packed_run(packed, dtype);
    void *contiguous = gs_host_contiguous_range(array, first, count, array->dtype);
    if (contiguous) {
        gs_convert(run, count, array->dtype, contiguous);
    } else if (array->dtype == dtype) {
        move(array, first, count, (char *)packed, true);
    } else {
        _Alignas(double) char converted[BLOCK * sizeof(double)];
        for (size_t done = 0; done < count; done += BLOCK) {
            size_t step = gs_min(BLOCK, count - done);
            gs_convert(gs_run_from(run, done), step, array->dtype, converted);
            move(array, first + done, step, converted, true);
        }
    }
}

typedef struct {
    const gs_host_array *array;
    size_t first, count;
    gs_dtype dtype;
    char *packed;
} read_job;

static void read_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const read_job *job = context;
    size_t done = task * TASK_ELEMENTS;
    gs_host_read(job->array, job->first + done, gs_min(TASK_ELEMENTS, job->count - done),
                 job->dtype, job->packed + done * gs_dtypes[job->dtype].size);
}

gs_status gs_host_read_parallel(const gs_host_array *array, size_t first, size_t count,
                                gs_dtype dtype, void *packed, gs_call *call) {
    read_job job = {array, first, count, dtype, packed};
    return gs_parallel(gs_divide_up(count, TASK_ELEMENTS), read_task, &job, call);
}
