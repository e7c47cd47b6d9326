/* A sampler's whole state as numbers, from which another goes on with the same bits. Checkpoints
 * hold these numbers, so their order is part of the file format. */
#ifndef GS_INFER_SNAPSHOT_H
#define GS_INFER_SNAPSHOT_H

#include "infer/mcmc/sampler.h"

size_t gs_snapshot_size(gs_sampler *sampler);
gs_status gs_snapshot_write(gs_sampler *sampler, double *numbers, gs_call *call);

/* The sampler must have the snapshot's settings. `*is_same_target` says whether the chains' points
 * mean the same to its target. If not, or after a failure, the sampler cannot go on. */
gs_status gs_snapshot_restore(gs_sampler *sampler, const double *numbers, size_t count,
                              bool *is_same_target, gs_call *call);

#endif
