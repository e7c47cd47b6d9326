/* The size and the layout of the answer to a query. */
#include "models/glm/query.h"

#include <string.h>

/* An input's column is a z + c, for a stored column z. The constant's entries come first in a map,
 * so `sums` holds c times the total weight when the column's entry is reached. */
void gs_pull_moments(const gs_sparse *map, size_t dim, size_t size, const double *moments,
                     double *sums, double *squares) {
    memset(sums, 0, size * sizeof *sums);
    memset(squares, 0, size * sizeof *squares);
    for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++) {
        if (e->output >= dim)
            break;
        double sum = e->factor * moments[e->output];
        double constant = moments[0] > 0 ? sums[e->input] / moments[0] : 0;
        squares[e->input] += e->factor * e->factor * moments[dim + e->output] + 2 *constant * sum;
        sums[e->input] += sum;
    }
}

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
    case GS_EVENT_COUNTS:
        return gs_event_sides(design) * (design->columns + 1);
    case GS_CURVATURE_PRODUCT:
        return gs_glm_standardized_size(design);
    case GS_CURVATURE_MOMENTS:
        return gs_moment_blocks(design) * 2 * (design->columns + 1) + gs_glm_cutpoint_count(design);
    default:
        return gs_query_dim(design, query) * gs_query_dim(design, query);
    }
}
