/* The outcomes and the other values that each row has beside X. The host keeps them in float64. */
#ifndef GS_MODELS_GLM_DATA_ROW_DATA_H
#define GS_MODELS_GLM_DATA_ROW_DATA_H

#include "array/convert.h"
#include "base/arena.h"
#include "design/table.h"
#include "models/glm/data/design.h"

typedef enum {
    GS_SIDE_Y, /* classes are numbered from 0 */
    GS_SIDE_TRIALS,
    GS_SIDE_WEIGHTS,
    GS_SIDE_FREQUENCIES,
    GS_SIDE_EXPOSURE,
    GS_SIDE_OFFSET, /* a row has one for each linear predictor, side by side */
    GS_SIDE_COUNT
} gs_side_name;

extern const char *const gs_side_names[GS_SIDE_COUNT];

static inline size_t gs_side_width(const gs_glm_design *design, gs_side_name name) {
    return name == GS_SIDE_OFFSET ? design->predictors : 1;
}

typedef struct {
    double *values[GS_SIDE_COUNT]; /* padded to whole tiles; all but y may be NULL */
    /* Weights times frequencies, over `weight_unit`, which is a power of two near their mean. NULL
     * if there are neither. */
    double *multipliers;
    double weight_unit;
    double *shifts;             /* the offset plus the exposure's log, or NULL */
    uint8_t *row_flags;         /* as in data/table.h, padded; NULL if every row counts */
    const int64_t *row_numbers; /* what the caller calls each row, or NULL */
    size_t first_row;           /* if these are a block's, its place in the model */
} gs_sides;

/* Copies those that are not NULL, and checks them in the rows that count. `row_numbers` is copied
 * too. */
gs_status gs_sides_init(gs_sides *sides, const gs_glm_design *design, const gs_run *const *given,
                        const int64_t *row_numbers, gs_arena *arena, gs_call *call);

/* Changes a copy of the struct to have another offset. The exposure stays. */
gs_status gs_sides_replace_offset(gs_sides *sides, const gs_glm_design *design, gs_run offset,
                                  gs_arena *arena, gs_call *call);

/* Those of the rows from `first`, which is the start of a tile. */
gs_sides gs_sides_from(gs_sides sides, const gs_glm_design *design, size_t first);

/* The `weight_unit` for rows whose weights above 0 have this mean. */
double gs_weight_unit(double mean);

/* A side's value, or 1 if there is no such side. */
static inline double gs_side_or_one(const gs_sides *sides, gs_side_name name, size_t row) {
    return sides->values[name] ? sides->values[name][row] : 1;
}

static inline gs_observation gs_observation_at(const gs_sides *sides, size_t row) {
    return (gs_observation){sides->values[GS_SIDE_Y][row],
                            gs_side_or_one(sides, GS_SIDE_TRIALS, row),
                            gs_side_or_one(sides, GS_SIDE_WEIGHTS, row)};
}

static inline double gs_multiplier(const gs_sides *sides, size_t row) {
    return sides->multipliers ? sides->multipliers[row] : 1;
}

/* A row with no weight or no trials says nothing. */
static inline bool gs_row_counts(const gs_sides *sides, size_t row) {
    return gs_multiplier(sides, row) > 0 && gs_side_or_one(sides, GS_SIDE_TRIALS, row) > 0;
}

static inline bool gs_row_has_flag(const gs_sides *sides, size_t row, int flag) {
    return sides->row_flags && sides->row_flags[row] & flag;
}

static inline size_t gs_row_number(const int64_t *row_numbers, size_t row) {
    return row_numbers ? (size_t)row_numbers[row] : row;
}

#endif
