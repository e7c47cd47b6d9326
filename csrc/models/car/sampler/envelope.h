/* A bound on a CAR model's posterior over the whole space, tight enough to sample by rejection. */
#ifndef GS_MODELS_CAR_SAMPLER_ENVELOPE_H
#define GS_MODELS_CAR_SAMPLER_ENVELOPE_H

#include "models/car/sampler/box.h"

typedef struct {
    size_t count;
    const gs_car_piece *pieces;
} gs_car_envelope;

/* It depends on the model alone. The pieces are the workspace's. */
gs_car_envelope gs_car_build_envelope(gs_workspace *w, const gs_car *model);

#endif
