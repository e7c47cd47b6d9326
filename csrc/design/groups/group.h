/* A group: all the random effects of one grouping factor. Each level has an effect for each of the
 * group's columns. */
#ifndef GS_DESIGN_GROUPS_GROUP_H
#define GS_DESIGN_GROUPS_GROUP_H

#include "design/pairs.h"

enum { GS_MAX_GROUPS = 32, GS_MAX_GROUP_COLUMNS = 128 };

typedef struct {
    const char *name;
    gs_coded factor;
    size_t size;                  /* its number of columns */
    const double *const *columns; /* a NULL column is all ones */
    const char *const *column_names;
    /* The columns come in runs, called blocks. Effects are correlated only within a block. */
    size_t block_count;
    const size_t *block_sizes;
} gs_group_input;

/* Whether the group is an intercept alone, so that its rows store no values. */
static inline bool gs_is_plain_group(const gs_group_input *group) {
    return group->size == 1 && !group->columns[0];
}

#endif
