/* Launches the kernel sum_partials, and downloads its sums as doubles. */
#include "backend/opencl/totals.h"

#include <string.h>

#include "backend/opencl/kernel.h"
#include "base/size.h"

gs_status gs_download_totals(const gs_buffer *totals, double *sums, gs_call *call) {
    GS_TRY(gs_buffer_download(totals, sums, totals->bytes, call));
    for (size_t i = 0; !totals->device->has_float64 && i < totals->bytes / GS_TOTAL_BYTES; i++) {
        float pair[2];
        memcpy(pair, &sums[i], sizeof pair);
        sums[i] = (double)pair[0] + (double)pair[1];
    }
    return GS_OK;
}

gs_status gs_cl_sum_partials(const gs_buffer *partials, size_t rows, size_t count, double *sums,
                             gs_call *call) {
    gs_device *device = partials->device;
    const gs_cl_kernel *kernel;
    GS_TRY(gs_cl_find_kernel(device, "sum_partials", "", &kernel, call));
    gs_buffer totals;
    GS_TRY(gs_buffer_allocate(&totals, device, count * GS_TOTAL_BYTES, call));

    /* Each work-group takes at least four adjacent columns, so that its reads use all of a sector:
     * the 32 bytes that a GPU fetches at once. */
    size_t width = GS_GROUP_SIZE / gs_min(gs_next_power_of_two(rows), GS_GROUP_SIZE / 4);
    const gs_cl_argument arguments[] = {GS_CL_BUFFER(partials), GS_CL_UINT(rows),
                                        GS_CL_ULONG(count), GS_CL_UINT(width),
                                        GS_CL_BUFFER(&totals)};
    gs_status status =
        gs_cl_launch(kernel, gs_divide_up(count, width), arguments, GS_COUNT(arguments), call);
    if (status == GS_OK)
        status = gs_download_totals(&totals, sums, call);
    gs_buffer_release(&totals);
    return status;
}
