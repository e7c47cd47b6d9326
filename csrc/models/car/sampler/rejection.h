/* Independent posterior draws of a CAR model's precisions and coefficients, by rejection. */
#ifndef GS_MODELS_CAR_SAMPLER_REJECTION_H
#define GS_MODELS_CAR_SAMPLER_REJECTION_H

#include "models/car/sampler/envelope.h"

/* Tries `count` candidates, from the one numbered `first`. Each depends only on its number and the
 * seed. `draws` has that seed and room for them all, and gets those that are accepted, and
 * `numbers` their numbers. A candidate above its bound is an error. */
void gs_car_try_candidates(gs_workspace *w, const gs_car *model, gs_car_envelope envelope,
                           uint64_t first, size_t count, gs_car_draws *draws, int64_t *numbers);

#endif
