/* The jobs of the linear algebra kernels. A job is a struct of parameters, passed as one kernel
 * argument. Every job applies to a stack (batch) of matrices. */
#ifndef GS_KERNELS_LINALG_JOBS_H
#define GS_KERNELS_LINALG_JOBS_H

#include "kernels/array/jobs.h"

/* The layout of a stack in its buffer, in elements. A single matrix that is broadcast over the
 * stack has a stack stride of 0. */
typedef struct {
    uint64_t rows, columns;
    int64_t offset, row_stride, column_stride, stack_stride;
} gs_layout;

GS_INLINE int64_t gs_entry(const gs_layout *layout, uint64_t matrix, uint64_t row,
                           uint64_t column) {
    return layout->offset + (int64_t)matrix * layout->stack_stride +
           (int64_t)row * layout->row_stride + (int64_t)column * layout->column_stride;
}

/* Which entries of a matrix are used, like LAPACK's UPLO. Both triangles include the diagonal. */
typedef enum { GS_FULL, GS_LOWER, GS_UPPER } gs_uplo;

GS_INLINE bool gs_is_in_triangle(uint32_t uplo, int64_t row, int64_t column) {
    return uplo == GS_LOWER ? row >= column : uplo == GS_UPPER ? row <= column : true;
}

/* How the diagonal of a triangular matrix is read: as stored, as ones, or halved. With GS_HALVED,
 * an entry of 0 is read as 1. */
typedef enum { GS_NON_UNIT, GS_UNIT, GS_HALVED } gs_diagonal;

typedef struct {
    gs_layout target, source, order;
    uint64_t count, one; /* `one` is the bit pattern of 1 in the target's dtype */
    uint32_t bytes, uplo, mirrors, unit, in_place;
    uint32_t row_bits, column_bits; /* log2 of the height and the width of a patch in arrange.cl */
} gs_arrange_job;

/* --- Products: target = alpha left right' + beta target. The depth is the inner dimension. --- */

/* The traits: properties for which a kernel is specialised. See kernels/array/jobs.h. */
enum {
    GS_TRAIT_OPERANDS, /* the dtype of the operands */
    GS_TRAIT_RESULT,   /* the dtype of the target */
    /* Whether the operand's rows are contiguous; if not, its columns are. */
    GS_TRAIT_LEFT_ROW_MAJOR,
    GS_TRAIT_RIGHT_ROW_MAJOR,
    GS_TRAIT_ALIGNED, /* whether both operands can be read by aligned vector loads */
    GS_TRAIT_WIDTH    /* product_thin only: target columns per work-item */
};

/* In a split-K product (splits > 1), each split covers `split_depth` of the operands' columns, and
 * writes its own matrix of the target. */
typedef struct {
    uint64_t traits;
    gs_layout left, right, target;
    uint64_t alpha, beta;
    uint64_t count, splits, split_depth;
    uint32_t uplo;           /* the triangle that is needed; other entries may be written too */
    uint32_t target_aligned; /* whether its rows can be stored as aligned runs of four entries */
    uint32_t lane_bits;      /* log2 of the number of work-items that share one sum */
    uint32_t lanes_adjacent; /* if not set, adjacent work-items take different sums */
} gs_product_job;

#define GS_THIN_WIDTH 4

/* The job of resum_triangle.cl, which repairs target = triangle * right. One launch covers the
 * target's entries from `first` up to `end`, in memory order. */
typedef struct {
    gs_layout target, triangle, right;
    uint64_t first, end;
    uint32_t uplo, row_major;
} gs_resum_job;

/* --- Factorisations --- */

/* The order of the largest triangle that one work-group holds, and the number of right-hand sides
 * that it solves. */
#define GS_BLOCK 64
#define GS_BLOCK_RHS 16

typedef struct {
    gs_layout triangle, rhs;
    uint32_t diagonal;
} gs_block_job;

/* The most columns in a panel: the strip of columns that one kernel of LU or QR factors. */
#define GS_PANEL 32

/* Factoring a panel of k columns takes k + 1 steps. Its rows are divided among `groups`
 * work-groups, at most GS_GROUP_SIZE. Work-groups can exchange data only between launches, so if
 * there are several, each launch runs one step. */
typedef struct {
    gs_layout panel, reflectors;
    uint32_t first_step, last_step;
    uint32_t groups, group_rows;
    uint32_t lane_bits; /* QR only: log2 of the work-items per column */
} gs_panel_job;

/* The scratch that one matrix's work-groups pass to the next step. It is double-buffered:
 * 2 * GS_QR_SCRATCH reals for QR, and 2 * groups pivot candidates of at most GS_CANDIDATE_BYTES for
 * LU. */
#define GS_QR_SCRATCH(groups) (((groups) + 1) * (GS_PANEL + 1))
#define GS_CANDIDATE_BYTES 16

typedef struct {
    gs_layout rows, order; /* both start at the panel's first row */
    uint32_t width;
} gs_swap_job;

/* The columns per work-group of swap_rows, which uses 2 * GS_PANEL work-items for each column. */
#define GS_SWAP_COLUMNS (GS_GROUP_SIZE / (2 * GS_PANEL))

/* The columns of a secular equation's table, which has one row for each pole and its root. See
 * secular.h. */
enum { GS_POLE, GS_WEIGHT, GS_POLE_INDEX, GS_ORIGIN, GS_SHIFT, GS_SECULAR_COLUMNS };

/* log2 of the number of work-items per root. */
#define GS_ROOT_LANE_BITS 5

typedef struct {
    gs_layout vectors;
    uint32_t poles, is_svd, is_left;
} gs_secular_job;

/* The job of a kernel that needs only layouts, such as one step of pivoted QR. It has the layout of
 * each matrix argument, in order. */
#define GS_STEP_OPERANDS 4

typedef struct {
    gs_layout operands[GS_STEP_OPERANDS];
} gs_step_job;

#endif
