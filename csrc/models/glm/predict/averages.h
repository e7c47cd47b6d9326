/* The sums behind marginal means and effects: of a model's mean, or of its slope, with their
 * derivatives by the coefficients. They are in float64, and on the user's scale.
 *
 * One pass serves many *cases*, such as the levels of a factor or the draws of a posterior. In a
 * case, each row has the linear predictors eta and a change d = z'b. The sum is of h(eta + d), or
 * for a slope of h'(eta) d, where h is the inverse link. SIMD lanes run over the cases, so every
 * kind of column and any grouping of the rows take the same loop. */
#ifndef GS_MODELS_GLM_PREDICT_AVERAGES_H
#define GS_MODELS_GLM_PREDICT_AVERAGES_H

#include "models/glm/model.h"
#include "models/glm/predict/products.h"

enum { GS_PANEL_CASES = 8 };

typedef struct {
    const gs_family *family;
    /* A row has one mean, or a probability for each class. With cutpoints, it has instead the
     * probability of being above each. */
    size_t means, predictors;
    bool is_slope;

    /* An array "by case" is padded to a multiple of GS_PANEL_CASES. */
    size_t cases;
    const double *eta;       /* by base, predictor and row */
    const int64_t *bases;    /* by case */
    const double *cutpoints; /* NULL, or by mean and case */
    gs_new_rows z;           /* its dense columns are on the host, as are those of x */
    const double *b;         /* by slot of z, predictor and case */
    gs_new_rows x;
    size_t z_slots, x_slots; /* x has none if no derivatives are wanted */

    const double *weights; /* NULL for ones. A row of weight 0 may hold anything. */
    const int32_t *groups; /* NULL for one group. A row that is in no group is left out. */
    size_t group_count;

    /* Zeroed, by panel, group, entry and case in the panel. The entries are the sum for each mean,
     * and then its derivatives by slot, mean and predictor: first by the coefficients of x in eta,
     * and then by b. */
    double *sums;
    /* NULL, or zeroed to receive the derivatives by each row's eta: by group, mean, predictor, case
     * (with no padding) and row. */
    double *row_derivatives;
} gs_averages;

static inline size_t gs_average_panels(const gs_averages *job) {
    return gs_divide_up(job->cases, GS_PANEL_CASES);
}

static inline size_t gs_average_entries(const gs_averages *job) {
    size_t slots = job->x_slots ? job->x_slots + job->z_slots : 0;
    return gs_size_product(job->means, 1 + slots * job->predictors);
}

gs_status gs_sum_averages(const gs_averages *job, gs_call *call);

/* Computes V'X on the device, for a model's own X with a constant before it. `vectors` has `count`
 * columns of V, one after another, and they must be 0 in inactive rows. `sums` must be zeroed. */
gs_status gs_stored_column_sums(const gs_glm *model, size_t count, const double *vectors,
                                double *sums, gs_call *call);

/* --- Between averages.c and averages_simd.c --- */

enum { GS_AVERAGED_ROWS = 128, GS_AVERAGED_COLUMNS = 8 };

/* The rows in one block of the loop. */
static inline size_t gs_average_block_rows(const gs_averages *job) {
    return gs_clamp(16 * (size_t)GS_AVERAGED_ROWS / (job->means * job->predictors), 1,
                    GS_AVERAGED_ROWS);
}

/* The doubles of scratch that the loop needs. */
static inline size_t gs_average_scratch(const gs_averages *job) {
    return (2 * job->predictors * (1 + job->means) + job->means) * gs_average_block_rows(job) *
           GS_PANEL_CASES;
}

typedef struct {
    /* Adds the rows from `first` up to `end` to the sums of one panel. */
    void (*add)(const gs_averages *job, size_t panel, size_t first, size_t end, double *scratch,
                double *sums);
} gs_average_loops;

#endif
