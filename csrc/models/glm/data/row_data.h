/* Row data: the outcome, and the other values that each row has besides X. The host keeps them in
 * float64. */
#ifndef GS_MODELS_GLM_DATA_ROW_DATA_H
#define GS_MODELS_GLM_DATA_ROW_DATA_H

#include "array/convert.h"
#include "base/arena.h"
#include "design/table.h"
#include "models/glm/data/design.h"

typedef enum {
    GS_DATA_Y, /* classes are numbered from 0 */
    GS_DATA_TRIALS,
    GS_DATA_WEIGHTS,
    GS_DATA_FREQUENCIES,
    GS_DATA_EXPOSURE,
    GS_DATA_OFFSET, /* a row has one for each linear predictor, stored consecutively */
    GS_DATA_COUNT
} gs_data_name;

extern const char *const gs_data_names[GS_DATA_COUNT];

static inline size_t gs_data_width(const gs_glm_design *design, gs_data_name name) {
    return name == GS_DATA_OFFSET ? design->predictors : 1;
}

typedef struct {
    double *values[GS_DATA_COUNT]; /* padded to whole tiles; all but y may be NULL */
    /* weights * frequencies / weight_unit, or NULL if there are neither. `weight_unit` is a power
     * of two near the mean of the products, so the passes work with weights near 1. */
    double *scaled_weights;
    double weight_unit;
    double *total_offset;       /* offset + log(exposure), or NULL if there are neither */
    double *folds;              /* NULL, or as in kernels/glm/layout.h, padded (../folds.h) */
    uint8_t *row_flags;         /* as in design/table.h, padded; NULL if every row is active */
    const int64_t *row_numbers; /* NULL, or the number by which the user knows each row */
    size_t first_row;           /* for a row chunk, the index of its first row in the model */
} gs_row_data;

/* Copies `row_numbers` and each of the sources that is not NULL, and checks the values in the
 * active rows. */
gs_status gs_row_data_init(gs_row_data *row_data, const gs_glm_design *design,
                           const gs_run *const *sources, const int64_t *row_numbers,
                           gs_arena *arena, gs_call *call);

/* Replaces the offset in `row_data`, without writing to the arrays that it may share with another
 * model. The exposure is kept. */
gs_status gs_row_data_replace_offset(gs_row_data *row_data, const gs_glm_design *design,
                                     gs_run offset, gs_arena *arena, gs_call *call);

/* A view of the rows from `first` on. `first` must be the start of a tile. */
gs_row_data gs_row_data_from(gs_row_data row_data, const gs_glm_design *design, size_t first);

/* The `weight_unit` for rows whose positive weights have this mean. */
double gs_weight_unit(double mean);

/* A row's value, or 1 if the model has no such data. */
static inline double gs_data_or_one(const gs_row_data *row_data, gs_data_name name, size_t row) {
    return row_data->values[name] ? row_data->values[name][row] : 1;
}

static inline gs_observation gs_observation_at(const gs_row_data *row_data, size_t row) {
    return (gs_observation){row_data->values[GS_DATA_Y][row],
                            gs_data_or_one(row_data, GS_DATA_TRIALS, row),
                            gs_data_or_one(row_data, GS_DATA_WEIGHTS, row)};
}

static inline double gs_scaled_weight(const gs_row_data *row_data, size_t row) {
    return row_data->scaled_weights ? row_data->scaled_weights[row] : 1;
}

/* A row with a weight of 0, or with no trials, is inactive: it adds nothing to the likelihood. */
static inline bool gs_is_active_row(const gs_row_data *row_data, size_t row) {
    return gs_scaled_weight(row_data, row) > 0 && gs_data_or_one(row_data, GS_DATA_TRIALS, row) > 0;
}

static inline bool gs_row_has_flag(const gs_row_data *row_data, size_t row, int flag) {
    return row_data->row_flags && row_data->row_flags[row] & flag;
}

#endif
