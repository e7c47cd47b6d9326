/* Sums over a model's row data, computed once. They give starting values, default priors and
 * degrees of freedom. Only active rows (row_data.h) take part, and means are weighted. */
#ifndef GS_MODELS_GLM_DATA_SUMMARY_H
#define GS_MODELS_GLM_DATA_SUMMARY_H

#include "models/glm/data/row_data.h"

/* A summary of the total offset, which includes log(exposure). `log_mean_exp` is
 * log(mean(exp(offset))), and is computed only under the log link. */
typedef struct {
    double mean, log_mean_exp, min, max;
} gs_offset_summary;

typedef struct {
    double rows;         /* the number of active rows */
    double observations; /* the sum of their frequencies */
    double total_weight; /* the sum of their scaled weights times their trials */
    double mean_y, sd_y; /* `mean_y` is the mean for one trial */
    double *class_weights;
    gs_offset_summary offset;
    /* The error of computing a row's failures, trials - y, in float32. It is measured in standard
     * deviations of that count, then squared, weighted and summed over the rows. */
    double count_rounding;
    /* The first row whose y or trials should be whole but is not, or `design->rows` if there is
     * none. */
    size_t first_fractional_row;
} gs_data_summary;

/* Whether `sd_y` is computed. Otherwise it is 0. */
static inline bool gs_needs_sd_y(const gs_family *family) {
    return gs_has_real_mean(family) ||
           (family->link == GS_LINK_IDENTITY && !gs_has_probability_mean(family));
}

/* If no row is active, the sums and means are 0. */
gs_status gs_summarise(gs_data_summary *summary, const gs_glm_design *design,
                       const gs_row_data *row_data, gs_arena *arena, gs_call *call);

/* Fails if no row is active. */
gs_status gs_require_rows(const gs_data_summary *summary, const gs_glm_design *design,
                          gs_call *call);

/* Summarises the total offset. The result is all zeros if there is no offset or no active row. */
gs_status gs_summarise_offset(gs_offset_summary *summary, const gs_glm_design *design,
                              const gs_row_data *row_data, gs_arena *arena, gs_call *call);

#endif
