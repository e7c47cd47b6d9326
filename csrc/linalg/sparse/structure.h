/* What the elimination of the leading blocks knows of a pattern, and the numbers that it keeps.
 *
 * With the border's rows counted as trailing rows (links.h), the matrix is [D E'; E F], where
 * D = L L' is block diagonal. Eliminating D leaves the Schur complement S = F - G G', where
 * G = E L^-T has the pattern of the links. */
#ifndef GS_LINALG_SPARSE_STRUCTURE_H
#define GS_LINALG_SPARSE_STRUCTURE_H

#include "kernels/sparse/jobs.h"
#include "linalg/sparse/links.h"

typedef struct {
    gs_links leading, trailing;
    size_t order, border; /* of S; together they are the trailing rows */
    /* The leading links by target: row t has those from row_starts[t] up to row_starts[t + 1]. */
    uint32_t *row_starts;
    gs_row_link *by_row;
    double products;          /* the multiplications in G G' */
    gs_row_segment *segments; /* in the order of their rows, each of which has at least one */
    size_t segment_count, order_segments; /* all of them, and those before the border's */
    size_t partial_sums;
} gs_structure;

/* Sorts the links by row. */
gs_status gs_index_rows(gs_structure *s, gs_arena *arena, gs_call *call);

/* Cuts long rows into segments, to suit a device's kernels or the host's threads. */
gs_status gs_cut_rows(gs_structure *s, bool is_for_device, gs_arena *arena, gs_call *call);

typedef struct {
    const gs_structure *structure;
    gs_slots factor;  /* L^-1 and G */
    double *trailing; /* F, at its links */
    /* For the inverse Z. `inverse.links` first holds Z G, for the trailing rows and columns of Z.
     */
    gs_slots inverse;
    double *trailing_inverse;
    /* Scratch for the host: a trailing row for each thread, and the segments' partial sums. */
    double *rows, *partials;
    size_t row_step;
} gs_elimination;

/* Runs a statement in which `d` is the block size, and is a constant for the commonest sizes. */
#define GS_WITH_BLOCK_SIZE(size, statement)                                                        \
    do {                                                                                           \
        if ((size) == 1) {                                                                         \
            const size_t d = 1;                                                                    \
            statement;                                                                             \
        } else if ((size) == 2) {                                                                  \
            const size_t d = 2;                                                                    \
            statement;                                                                             \
        } else {                                                                                   \
            const size_t d = (size);                                                               \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

#endif
