/* Choosing how each column of X is centred and scaled before it is stored. */
#ifndef GS_DESIGN_SCALING_H
#define GS_DESIGN_SCALING_H

#include "design/table.h"

/* A column is stored as (x - centre) / scale.
 *
 * The centre is about the column's median, or 0 if the median is within one interquartile range of
 * 0. The scale is a power of two. So dummies, counts and timestamps are stored exactly if the type
 * has enough digits, and an outlier cannot drag the centre away from the other rows. */
typedef struct {
    double centre, scale;
    /* Packing fills in the remaining fields, from the active rows. */
    /* max |x - centre| / 2. It is halved because the difference may overflow. */
    double half_radius;
    double min, max;
    double stored_mean, stored_sd;
    /* For half precision: the mean square of the stored values' rounding errors, and the mean
     * square of their component that is linear in the column. That component does not average out
     * over the rows. */
    double rounding, linear_rounding;
} gs_scaling;

static inline bool gs_is_constant(const gs_scaling *column) {
    return column->half_radius == 0;
}

static inline double gs_stored_mean_square(const gs_scaling *column) {
    return column->stored_mean * column->stored_mean + column->stored_sd * column->stored_sd;
}

/* Whether the column takes exactly two values, as a dummy does. */
bool gs_has_two_values(const gs_scaling *column);

/* The power of two that brings a column's largest stored value to about 2^8. */
double gs_column_scale(double half_radius, double centre);

/* The i-th point of the golden-ratio sequence in [0, 1). Rows that are chosen by it cannot line up
 * with any periodic pattern in the data. */
double gs_golden_fraction(size_t i);

/* Guesses each column's centre and scale from a subsample of the rows, so that X is read only
 * once. */
gs_status gs_guess_scaling(const gs_table *table, gs_scaling *scaling, gs_call *call);

/* Replaces each scale that turned out far from what its column needs. Returns true if any scale
 * changed, in which case X must be packed again. */
bool gs_adjust_scales(gs_scaling *scaling, size_t columns, gs_dtype storage);

#endif
