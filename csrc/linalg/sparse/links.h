/* The entries of a pattern, sorted into compressed rows.
 *
 * The rows of H after the leading blocks, and then those of the border, are the *trailing* rows,
 * numbered from 0. A *link* joins a leading block to a trailing row, its *target*, and has a value
 * for each row of the block. The entries between trailing rows are stored in the same way, with
 * each trailing row as a block of size 1, linked to itself and to earlier rows. */
#ifndef GS_LINALG_SPARSE_LINKS_H
#define GS_LINALG_SPARSE_LINKS_H

#include "base/arena.h"
#include "base/size.h"
#include "linalg/sparse/pattern.h"

enum { GS_MAX_LINK_TASKS = 2048 };

/* Where an entry's value goes. The first slots hold the diagonal blocks, each row-major, and the
 * others hold the links' values. */
typedef struct {
    uint32_t entry : 31, is_passive : 1;
    uint32_t slot;
} gs_entry_slot;

typedef struct {
    size_t blocks, block_size, count, diagonal_slots;
    /* Block i has the links from starts[i] up to starts[i + 1]. Those from ends[i] on have only
     * passive entries. Each of the two runs is sorted by target. */
    uint32_t *starts, *ends, *targets;
    /* If the pattern lists the whole diagonal blocks in the order of their slots, this is the first
     * of those entries, which need no placements. Otherwise it is SIZE_MAX. */
    size_t diagonal_run;
    /* A task has `task_blocks` blocks, and the placements from task_starts[task] on. */
    size_t tasks, task_blocks;
    const uint32_t *task_starts;
    gs_entry_slot *placements;
} gs_links;

/* Fails if an entry is outside the matrix, or joins two leading blocks. */
gs_status gs_find_links(gs_links *leading, gs_links *trailing, const gs_pattern *pattern,
                        size_t blocks, size_t block_size, gs_arena *arena, gs_call *call);

static inline size_t gs_first_block(const gs_links *links, size_t task) {
    return gs_min(task * links->task_blocks, links->blocks);
}

typedef struct {
    double *diagonal, *links;
} gs_slots;

/* Sets the slots of one task's blocks to the sums of their entries' values. Only the lower triangle
 * of a diagonal block is meaningful. */
void gs_fill_slots(const gs_links *links, size_t task, const double *values, gs_slots slots);

/* Gives each of one task's placed entries the value in its slot. */
void gs_read_slots(const gs_links *links, size_t task, gs_slots slots, double *values);

#endif
