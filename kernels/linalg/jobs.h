/* What the host tells each kernel of linear algebra. Every job is for a stack of matrices. */
#ifndef GS_KERNELS_LINALG_JOBS_H
#define GS_KERNELS_LINALG_JOBS_H

#include "kernels/array/jobs.h"

/* Where a stack lies in its buffer, in elements. One matrix that stands for all has no stack step.
 */
typedef struct {
    uint64_t rows, columns;
    int64_t offset, row_step, column_step, stack_step;
} gs_layout;

GS_INLINE int64_t gs_entry(const gs_layout *layout, uint64_t matrix, uint64_t row,
                           uint64_t column) {
    return layout->offset + (int64_t)matrix * layout->stack_step + (int64_t)row * layout->row_step +
           (int64_t)column * layout->column_step;
}

typedef enum { GS_WHOLE, GS_LOWER, GS_UPPER } gs_part;

GS_INLINE bool gs_is_in_part(uint32_t part, int64_t row, int64_t column) {
    return part == GS_LOWER ? row >= column : part == GS_UPPER ? row <= column : true;
}

/* What stands on the diagonal of a triangular matrix. Halved, an entry of 0 counts as 1. */
typedef enum { GS_AS_STORED, GS_UNIT, GS_HALVED } gs_diagonal;

typedef struct {
    gs_layout target, source, order;
    uint64_t count, one; /* the bits of a 1 */
    uint32_t bytes, part, mirrors, unit, in_place;
    uint32_t row_bits, column_bits; /* log2 of the sides of a patch */
} gs_arrange_job;

/* --- Products: target = alpha left right' + beta target --- */

enum {
    GS_TRAIT_OPERANDS,   /* their type */
    GS_TRAIT_RESULT,     /* its type */
    GS_TRAIT_LEFT_ALONG, /* whether the operand's rows are contiguous; else its columns are */
    GS_TRAIT_RIGHT_ALONG,
    GS_TRAIT_ALIGNED, /* whether both operands can be read in vectors */
    GS_TRAIT_WIDTH    /* of product_thin: the target's columns that a work-item takes */
};

/* With several parts, each takes `part_depth` of the operands' columns, and has a matrix of the
 * target to itself. */
typedef struct {
    uint64_t traits;
    gs_layout left, right, target;
    uint64_t alpha, beta;
    uint64_t count, parts, part_depth;
    uint32_t part;           /* of the target that is wanted; more may be written */
    uint32_t target_aligned; /* its rows are made of aligned fours */
    uint32_t lane_bits;      /* log2 of the work-items that share a sum */
    uint32_t lanes_adjacent; /* else neighbouring work-items take neighbouring sums */
} gs_product_job;

#define GS_THIN_WIDTH 4

/* For target = triangle right. The target's entries are numbered as they lie in memory. */
typedef struct {
    gs_layout target, triangle, right;
    uint64_t first, end;
    uint32_t part, by_rows;
} gs_resum_job;

/* --- Factorisations --- */

/* The largest triangle that one work-group holds, and the right-hand sides that it takes. */
#define GS_BLOCK 64
#define GS_BLOCK_SIDES 16

typedef struct {
    gs_layout triangle, sides;
    uint32_t diagonal;
} gs_block_job;

/* The most columns in a panel of LU or QR. */
#define GS_PANEL 32

/* A panel is factored in one step more than it has columns. Its rows are shared among `groups`
 * work-groups, at most GS_GROUP_SIZE. They confer between launches, so a launch of several groups
 * takes one step. */
typedef struct {
    gs_layout panel, reflectors;
    uint32_t first_step, last_step;
    uint32_t groups, group_rows;
    uint32_t lane_bits; /* for QR: log2 of the work-items on each column */
} gs_panel_job;

/* What the groups of one matrix leave for the next step: twice this many reals for QR, and twice
 * `groups` candidates of at most this many bytes for LU. */
#define GS_QR_NOTES(groups) (((groups) + 1) * (GS_PANEL + 1))
#define GS_CANDIDATE_BYTES 16

typedef struct {
    gs_layout rows, order; /* from the panel's first row down */
    uint32_t width;
} gs_swap_job;

/* Work-items of swap_rows on each column, and so the columns of a work-group. */
#define GS_SWAP_COLUMNS (GS_GROUP_SIZE / (2 * GS_PANEL))

/* The columns of a secular equation's table, which has a row for each pole and its root. */
enum { GS_POLE, GS_WEIGHT, GS_PLACE, GS_ORIGIN, GS_SHIFT, GS_SECULAR_COLUMNS };

/* Log2 of the work-items on each root. */
#define GS_ROOT_LANE_BITS 5

typedef struct {
    gs_layout vectors;
    uint32_t poles, of_squares, is_left;
} gs_secular_job;

/* For the kernels that take one step of a reduction. Each says what its operands are. */
#define GS_STEP_OPERANDS 4

typedef struct {
    gs_layout operands[GS_STEP_OPERANDS];
} gs_step_job;

#endif
