/* A crossing: the rows of several factors, arranged for products and solves with Z'WZ. Z has a
 * dummy column for each level of each factor, and W is diagonal.
 *
 * The factor with the most levels is the *major* one. The rows are sorted by it, and every buffer
 * with a value for each row is in that order. A factor that is constant within the levels of
 * another adds nothing to the span of Z. It is *redundant*, and takes no further part. The
 * remaining factors are the *minor* ones.
 *
 * A *table* has a row for each major level, and then for each minor one. A *full table* continues
 * with the levels of the redundant factors. */
#ifndef GS_DESIGN_LEVELS_CROSSING_H
#define GS_DESIGN_LEVELS_CROSSING_H

#include "design/levels/indices.h"
#include "design/levels/row_matrix.h"
#include "design/segments.h"

typedef struct {
    gs_buffer codes; /* in the original order of the rows, with -1 for a row that is left out */
    size_t levels, first; /* `first` is its first row in a full table */
    /* For a redundant factor: the factor in whose levels it is constant, and its code in each. */
    size_t finer;
    int32_t *parents;
} gs_crossed_factor;

/* A block of Z'WZ off its diagonal, in compressed sparse rows. Each entry belongs to one row of the
 * data, and its value is that row's weight. */
typedef struct {
    size_t entries;
    gs_segments segments;
    gs_buffer columns; /* each entry's level, among the major levels or among the minor ones */
    gs_buffer rows;    /* each entry's row; empty if entry k belongs to row k */
} gs_level_block;

typedef enum { GS_MAJOR_BY_MINOR, GS_MINOR_BY_MAJOR, GS_MINOR_BY_MINOR, GS_BLOCKS } gs_block_name;

typedef struct {
    gs_store store;
    size_t factor_count, major, minors;
    gs_crossed_factor *factors;
    size_t all_rows, rows; /* with and without those that are left out */
    size_t major_levels, minor_levels, levels, all_levels;

    uint32_t *major_starts, *minor_starts; /* on the host: where each level's entries begin */

    /* Each sorted row's original number, and each original row's place in the sorted order. The
     * rows that are left out come last. */
    gs_buffer order, positions;
    gs_row_levels row_levels;
    gs_segments major_segments; /* the rows of each major level */
    gs_level_block blocks[GS_BLOCKS];
} gs_crossing;

/* Copies and checks the codes. `skips` is as in codes.h, and must leave at least one row. Release
 * the crossing even if this fails. */
gs_status gs_crossing_init(gs_crossing *crossing, gs_device *device, const gs_coded *factors,
                           size_t factor_count, size_t rows, const uint8_t *skips, gs_call *call);
void gs_crossing_release(gs_crossing *crossing);

/* The number of rows in the level that has this row of a table. */
static inline size_t gs_level_size(const gs_crossing *c, size_t level) {
    const uint32_t *start = level < c->major_levels ? c->major_starts + level
                                                    : c->minor_starts + (level - c->major_levels);
    return start[1] - start[0];
}

/* Sums a value for each row by level, into a table on the host. */
gs_status gs_sum_crossed_rows(const gs_crossing *crossing, gs_buffer values, double *table,
                              gs_call *call);

#endif
