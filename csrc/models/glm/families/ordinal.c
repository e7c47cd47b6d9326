/* Ordered classes, with a cumulative link. The saturated model has a likelihood of 1. The rest
 * follows from the kind of its rows, GS_CUTPOINT_ROW. */
#include "models/glm/families/distribution.h"

const gs_distribution gs_ordinal = {
    .name = "ordinal",
    .mean_range = GS_PROBABILITY_MEAN,
};
