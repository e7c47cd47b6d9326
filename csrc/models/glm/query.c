/* The size of the answer to a query. */
#include "models/glm/query.h"

size_t gs_answer_size(const gs_glm_design *design, const gs_query *query) {
    switch (query->kind) {
    case GS_TOTALS:
        return gs_size_product(query->count, gs_glm_total_count(design));
    case GS_FIRTH:
    case GS_RESIDUAL_PRODUCT:
        return gs_glm_coefficient_count(design);
    case GS_AUX_DERIVATIVES:
        return 2;
    case GS_PEARSON:
        return 1;
    default:
        return gs_query_dim(design, query) * gs_query_dim(design, query);
    }
}
