/* The envelope for rejection sampling: boxes that cover all proportions of the precisions, each
 * with an upper bound on the posterior. */
#ifndef GS_MODELS_CAR_SAMPLER_ENVELOPE_H
#define GS_MODELS_CAR_SAMPLER_ENVELOPE_H

#include "models/car/sampler/box.h"

typedef struct {
    size_t count;
    const gs_car_box *boxes;
} gs_car_envelope;

/* The envelope depends only on the model. Its boxes belong to the workspace. */
gs_car_envelope gs_car_build_envelope(gs_workspace *w, const gs_car *model);

#endif
