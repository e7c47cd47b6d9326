/* The null vectors of Z that components do not explain, such as the trend that age, period and
 * cohort share. They exist only with three or more factors. */
#ifndef GS_DESIGN_LEVELS_RELATIONS_H
#define GS_DESIGN_LEVELS_RELATIONS_H

#include "design/levels/crossing.h"

/* An entry of the null vector that is 1 on the level `pin`, and 0 on all other pinned levels. Both
 * levels are minor ones. */
typedef struct {
    uint32_t level, pin;
    double value;
} gs_null_entry;

typedef struct {
    bool is_exact; /* false if finding them would take too long */
    /* The null vectors' entries on the minor levels that are not pinned. There are none unless
     * they are few, and all small whole numbers. */
    size_t entry_count;
    gs_null_entry *entries;
} gs_relations;

/* Finds the null vectors that are 0 on the pinned minor levels, and pins one more level for each.
 * Writes a random combination of them to the table `signatures`, in the arithmetic of modular.h. If
 * the result is not exact, it changes neither array. */
gs_status gs_pin_relations(const gs_crossing *crossing, bool *is_pinned, uint32_t *signatures,
                           gs_relations *relations, gs_arena *arena, gs_call *call);

#endif
