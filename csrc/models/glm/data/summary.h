/* What is summed once over a model's sides, for starting values, default priors and degrees of
 * freedom. Only rows that count take part, and means are weighted. */
#ifndef GS_MODELS_GLM_DATA_SUMMARY_H
#define GS_MODELS_GLM_DATA_SUMMARY_H

#include "models/glm/data/row_data.h"

typedef struct {
    double mean, log_mean_exp, min, max;
} gs_offset_summary;

typedef struct {
    double rows;         /* that count */
    double observations; /* the sum of their frequencies */
    double total_weight; /* the sum of their multipliers times trials */
    double mean_y, sd_y; /* for one trial */
    double *class_weights;
    gs_offset_summary offset;
    /* The squared error, in standard deviations, that float32 gives a binomial's failures. */
    double count_rounding;
    size_t first_fraction; /* the first row whose count is not whole, or the number of rows */
} gs_data_summary;

/* Whether a summary has sd_y. */
static inline bool gs_needs_sd_y(const gs_family *family) {
    return gs_has_real_mean(family) || family->link == GS_LINK_IDENTITY;
}

/* If no row counts, the figures are 0. */
gs_status gs_summarise(gs_data_summary *summary, const gs_glm_design *design,
                       const gs_row_data *row_data, gs_arena *arena, gs_call *call);

/* Fails if no row counts. */
gs_status gs_require_rows(const gs_data_summary *summary, const gs_glm_design *design,
                          gs_call *call);

/* All zero if no row that counts has a shift. */
gs_offset_summary gs_summarise_offset(const gs_glm_design *design, const gs_row_data *row_data);

#endif
