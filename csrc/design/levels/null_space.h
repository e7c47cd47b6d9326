/* The null space of a crossing's Z: the effects that add up to 0 in every row.
 *
 * A minor factor and the major one form a graph, with an edge for each row. Each of its components
 * gives a null vector: 1 on its minor levels, and -1 on its major levels. With two factors there
 * are no others. With more, relations.h finds the rest. */
#ifndef GS_DESIGN_LEVELS_NULL_SPACE_H
#define GS_DESIGN_LEVELS_NULL_SPACE_H

#include "design/levels/relations.h"

typedef struct {
    size_t rank; /* of Z; only an upper bound unless the relations are exact */
    gs_relations relations;
    size_t components; /* of the graph of all the factors' levels */
    /* For each minor level: the first level of its component with the major factor. */
    uint32_t *leaders;
    /* For each major level and minor factor: some level of that factor in the same component. */
    uint32_t *links;
    /* For each minor level. Holding the pinned levels at 0 leaves no null vector. They are the
     * leaders, and `further_pins` others. */
    bool *is_pinned;
    size_t further_pins;
    /* A full table that holds a random null vector, in the arithmetic of modular.h. A sum of
     * effects is estimable if the same sum of signatures is 0. */
    uint32_t *signatures;
    bool *is_used; /* a full table: whether the level has a row */
} gs_null_space;

gs_status gs_find_null_space(const gs_crossing *crossing, gs_null_space *space, gs_arena *arena,
                             gs_call *call);

/* Adds a null vector to a table of effects, so that each leader's effect becomes 0. */
void gs_normalise_effects(const gs_crossing *crossing, const gs_null_space *space, double *effects);

#endif
