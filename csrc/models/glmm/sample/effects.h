/* How a sampler orders the effects, and which groups are nested in which.
 *
 * A group is an *ancestor* of another if each of that one's levels lies within one of its own. A
 * group without ancestors is in tier 0, and any other is one tier past its ancestors' last. A
 * vector of effects has them tier by tier, then group by group, and within a group column by
 * column. */
#ifndef GS_MODELS_GLMM_SAMPLE_EFFECTS_H
#define GS_MODELS_GLMM_SAMPLE_EFFECTS_H

#include "design/groups/grouping.h"

typedef struct {
    const gs_group_input *input; /* the caller's, so valid only while a sampler is being set up */
    size_t levels, size, tier;
    size_t first;  /* its first effect */
    size_t square; /* its place in an array that has a size by size matrix for each group */
    /* For each ancestor, the level that holds each of this group's. It is NULL for other groups. */
    const uint32_t *parents[GS_MAX_GROUPS];
} gs_effect_group;

typedef struct {
    size_t count, group_count, squares, tiers;
    gs_effect_group groups[GS_MAX_GROUPS]; /* in the order of the input */
    size_t order[GS_MAX_GROUPS];           /* the groups' numbers, in the order of their effects */
    size_t tier_starts[GS_MAX_GROUPS + 1]; /* each tier's first effect */
    bool is_crossed;                       /* in some pair of groups, neither is an ancestor */
    double *bases;                         /* each group's basis of gs_whitening */
} gs_effects;

gs_status gs_effects_init(gs_effects *effects, const gs_grouping *z, const gs_group_input *inputs,
                          gs_arena *arena, gs_call *call);

static inline size_t gs_effect_at(const gs_effect_group *group, size_t level, size_t column) {
    return group->first + column * group->levels + level;
}

static inline size_t gs_effect_count(const gs_effect_group *group) {
    return group->levels * group->size;
}

#endif
