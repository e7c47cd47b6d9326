/* What the host shares with the kernels that form a Schur complement and read its inverse. The
 * terms are those of csrc/linalg/sparse/structure.h. */
#ifndef GS_KERNELS_SPARSE_JOBS_H
#define GS_KERNELS_SPARSE_JOBS_H

#include "kernels/math/real.h"

/* A link, and the leading block that it belongs to. */
typedef struct {
    uint32_t link, block;
} gs_row_link;

/* One task: the links of a trailing row, from `first` up to `end` in the list by rows. A long row
 * has several segments. Each of those adds its products to its own `row` + 1 partial sums. */
typedef struct {
    uint32_t row, first, end;
    uint32_t parts, part; /* how many segments the row has, and which of them this is */
    uint32_t padding;
    uint64_t partial; /* where the partial sums start */
} gs_row_segment;

/* Entry (i, j) of the dense matrix is at `offset` + i `pitch` + j. */
typedef struct {
    uint64_t offset, pitch;
    uint32_t first_segment, block_size;
} gs_complement_job;

#endif
