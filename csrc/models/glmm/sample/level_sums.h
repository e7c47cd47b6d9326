/* Plans how a pass's scores are summed by level, in a fixed order.
 *
 * Writing every score and reading it back would cost more than the pass. So where it can, the pass
 * adds scores into *partial sums*, and the product of rows.h sums those. On the CPU each task has
 * one for each level that it meets. On OpenCL they are the runs of the largest group. */
#ifndef GS_MODELS_GLMM_SAMPLE_LEVEL_SUMS_H
#define GS_MODELS_GLMM_SAMPLE_LEVEL_SUMS_H

#include "models/glmm/sample/rows.h"

/* One column of a factor, on the host, in the sorted order of the rows. */
typedef struct {
    const uint32_t *codes;
    size_t levels;
    const double *values; /* NULL for ones */
    size_t step;
    size_t gathered_row; /* the table's row of its first level, or 0 if no pass gathers it */
    size_t gather;       /* its place among the gathers */
    size_t summed_row;   /* the table's row of the first of the scores that it sums */
    bool has_runs;
} gs_level_term;

/* The most partial sums that a factor needs. */
size_t gs_max_partials(const gs_sampled_rows *rows, size_t levels, size_t columns, bool has_runs);

/* Fills in the rows' product, whose rows are the terms' levels from `first_row` on, and what the
 * pass needs for its partial sums. */
gs_status gs_plan_level_sums(gs_sampled_rows *rows, const gs_level_term *terms, size_t count,
                             size_t first_row, gs_store *scratch, gs_call *call);

#endif
