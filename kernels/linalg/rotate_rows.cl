/* Applies a list of Givens rotations to the rows of one matrix, last rotation first. Each column of
 * `rotations` holds two row indices, a cosine and a sine. One work-item handles each column of the
 * matrix. */
#include "kernels/common/elements.h"
#include "kernels/linalg/jobs.h"

GS_KERNEL void rotate_rows(gs_step_job job, global const real *rotations, global real *matrix) {
    ulong column = item_number();
    if (column >= job.operands[1].columns)
        return;
    for (uint i = job.operands[0].columns; i > 0; i--) {
        global const real *rotation = rotations + gs_entry(&job.operands[0], 0, 0, i - 1);
        global real *x = matrix + gs_entry(&job.operands[1], 0, (uint)rotation[0], column);
        global real *y = matrix + gs_entry(&job.operands[1], 0, (uint)rotation[1], column);
        real first = *x, second = *y;
        *x = rotation[2] * first - rotation[3] * second;
        *y = rotation[3] * first + rotation[2] * second;
    }
}
