/* Unordered classes. The saturated model has a likelihood of 1. The rest follows from the kind of
 * its rows, GS_SOFTMAX_ROW. */
#include "models/glm/families/distribution.h"

const gs_distribution gs_multinomial = {
    .name = "multinomial",
    .mean_range = GS_PROBABILITY_MEAN,
    .canonical_link = GS_LINK_LOGIT,
};
