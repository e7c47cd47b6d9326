/* The CPU's operations that are defined outside factor.c, which holds the table gs_cpu_linalg. */
#ifndef GS_LINALG_CPU_CPU_H
#define GS_LINALG_CPU_CPU_H

#include "linalg/linalg.h"
#include "linalg/ops.h"

gs_status gs_cpu_arrange(const gs_arrange_job *job, const gs_storage *target,
                         const gs_storage *source, const gs_storage *order, gs_call *call);

void gs_cpu_multiply(gs_workspace *w, const gs_product *product);
void gs_cpu_multiply_repeatable(gs_workspace *w, const gs_product *product);
void gs_cpu_multiply_integers(gs_workspace *w, const gs_product *product);
void gs_cpu_substitute(gs_workspace *w, gs_triangle triangle, gs_matrix rhs);
void gs_cpu_multiply_triangle(gs_workspace *w, gs_matrix target, gs_triangle triangle, gs_matrix b);

#endif
