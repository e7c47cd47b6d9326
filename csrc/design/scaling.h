/* Choosing how each column of X is centred and scaled before it is stored. */
#ifndef GS_DESIGN_SCALING_H
#define GS_DESIGN_SCALING_H

#include "design/table.h"

/* What is stored is (x - centre) / scale.
 *
 * The centre is a middling value of the column itself, or 0 if that is middling too, and the scale
 * is a power of two. So dummies, counts and timestamps are stored without rounding where the type
 * has the digits, and an outlier cannot drag the centre away from the other rows. */
typedef struct {
    double centre, scale;
    /* Packing fills in the rest, from the rows that count. */
    double
        half_radius; /* the largest |x - centre| / 2: halved, as the difference may not be finite */
    double min, max;
    double stored_mean, stored_sd;
    /* In half, the mean square of the stored values' rounding errors, and of the part of them that
     * is linear in the column, which does not average out over the rows. */
    double rounding, linear_rounding;
} gs_scaling;

static inline bool gs_is_constant(const gs_scaling *column) {
    return column->half_radius == 0;
}

static inline double gs_stored_mean_square(const gs_scaling *column) {
    return column->stored_mean * column->stored_mean + column->stored_sd * column->stored_sd;
}

bool gs_has_two_values(const gs_scaling *column);

/* The scale that suits a column. */
double gs_column_scale(double half_radius, double centre);

/* From 0 to 1, in steps of the golden ratio, which fall in with no period that rows may have. */
double gs_golden_fraction(size_t i);

/* From a sample of the rows, so that X is read only once. */
gs_status gs_guess_scaling(const gs_table *table, gs_scaling *scaling, gs_call *call);

/* Mends the scales that do not suit their columns' reach. True if X must be packed again. */
bool gs_adjust_scales(gs_scaling *scaling, size_t columns, gs_dtype storage);

#endif
