/* Choosing how each column of X is centred and scaled before it is stored. */
#ifndef GS_MODELS_GLM_SCALING_H
#define GS_MODELS_GLM_SCALING_H

#include "models/glm/table.h"

/* What is stored is (x - centre) / scale.
 *
 * The centre is a middling value of the column itself, or 0 if that is middling too, and the scale
 * is a power of two. So dummies, counts and timestamps are stored without rounding where the type
 * has the digits, and an outlier cannot drag the centre away from the other rows. */
typedef struct {
    double centre, scale;
    bool is_constant;
    double stored_mean, stored_sd; /* filled in by packing */
} gs_scaling;

/* Reads the whole table, and fails at its first value that is not finite. */
gs_status gs_choose_scaling(const gs_table *table, gs_scaling *scaling, gs_call *call);

#endif
