/* Turns the sums of one query into means and standard deviations. */
#include "models/glm/column_moments.h"

#include <float.h>
#include <math.h>

#include "models/glm/ask.h"

gs_status gs_glm_column_moments(const gs_glm *model, double subset, gs_weighted_moments *moments,
                                gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    gs_query query = {.kind = GS_CURVATURE_MOMENTS,
                      .count = 1,
                      .standardized = gs_arena_doubles(arena, gs_glm_standardized_size(design)),
                      .subsets = subset ? &subset : NULL,
                      .information = GS_WEIGHTED_GRAM};
    double *sums = gs_arena_doubles(arena, gs_answer_size(design, &query));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_ask(model, &query, sums, call));

    /* Each column's moments replace its two sums. */
    *moments = (gs_weighted_moments){sums[0], sums + 1, sums + design->columns + 2};
    double rounding = 64 * (gs_glm_is_single(design) ? FLT_EPSILON : DBL_EPSILON);
    for (size_t j = 0; moments->weight > 0 && j < design->columns; j++) {
        double mean = moments->means[j] / moments->weight,
               square = moments->sds[j] / moments->weight;
        double variance = square - mean * mean;
        /* A shard's sums are about its own centres, so their rounding is that of the whole column.
         */
        double size = square + (model->shards.ask ? gs_stored_mean_square(&model->scaling[j]) : 0);
        moments->means[j] = mean;
        moments->sds[j] = variance > rounding * size ? sqrt(variance) : 0;
    }
    return GS_OK;
}
