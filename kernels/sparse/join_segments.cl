/* Adds up the partial sums of each row that form_complement.cl took in several segments. The
 * work-groups of those segments share the row's columns. */
#include "kernels/common/launch.h"
#include "kernels/sparse/jobs.h"

GS_KERNEL void join_segments(gs_complement_job job, global const gs_row_segment *segments,
                             global const double *partials, global double *matrix) {
    gs_row_segment segment = segments[job.first_segment + get_group_id(0)];
    if (segment.parts == 1)
        return;
    ulong length = segment.row + 1, first = segment.partial - segment.part * length;
    for (ulong column = (ulong)segment.part * GS_GROUP_SIZE + get_local_id(0); column < length;
         column += (ulong)segment.parts * GS_GROUP_SIZE) {
        double sum = 0;
        for (uint part = 0; part < segment.parts; part++)
            sum += partials[first + part * length + column];
        matrix[job.offset + segment.row * job.pitch + column] = sum;
    }
}
