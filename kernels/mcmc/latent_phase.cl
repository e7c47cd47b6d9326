/* Runs a phase of kernels/mcmc/latent.h. A work-group takes one task of one chain. */
#include "kernels/mcmc/latent.h"

GS_KERNEL void latent_phase(gs_latent_job job, global real *table, global real *vectors,
                            global real *z, global real *gradients, global const real *reported,
                            global const real *directions) {
    local real scratch[GS_GROUP_SIZE];
    gs_latent_view all = {
        scratch,   gs_lane_of(table, job.width, 0), .vectors = vectors, z, gradients, reported,
        directions};
    gs_latent_view view = gs_view_of_task(all, &job, get_group_id(0) % job.sums.terms,
                                          get_group_id(0) / job.sums.terms);
    if (job.phase == GS_RECORD_PHASE || *gs_at(view.lane, GS_ACTIVE_ROW) != 0)
        gs_run_latent_phase(view, &job);
}
