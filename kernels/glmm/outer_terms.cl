/* Writes the terms of kernels/glmm/outer.h, row by row. A work-item takes one value. */
#include "kernels/glmm/outer.h"

GS_KERNEL void outer_terms(gs_outer_job job, ulong rows, global const real *scales,
                           global const real *left, global const real *right,
                           global real *restrict terms) {
    ulong row = get_global_id(0) / job.width;
    if (row < rows)
        terms[get_global_id(0)] =
            gs_outer_term(job, scales, left, right, row, get_global_id(0) - row * job.width);
}
