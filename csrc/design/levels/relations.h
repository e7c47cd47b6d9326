/* The null vectors of Z that components do not explain, such as the trend that age, period and
 * cohort share. They exist only with three or more factors. */
#ifndef GS_DESIGN_LEVELS_RELATIONS_H
#define GS_DESIGN_LEVELS_RELATIONS_H

#include "design/levels/crossing.h"

/* Finds the null vectors that are 0 on the pinned minor levels, and pins one more level for each.
 * Writes a random combination of them to the table `signatures`, in the arithmetic of modular.h.
 *
 * If that would take too long, it changes nothing, and clears `is_exact`. */
gs_status gs_pin_relations(const gs_crossing *crossing, bool *is_pinned, uint32_t *signatures,
                           bool *is_exact, gs_call *call);

#endif
