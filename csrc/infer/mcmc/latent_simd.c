/* The CPU's loop for latent.h, compiled for each instruction set. It is always in double, so the
 * other variants are empty. */
#include "backend/cpu/simd.h"
#include "infer/mcmc/latent.h"

#if GS_SINGLE
const gs_latent_loops GS_SIMD_SYMBOL(gs_latent_loops) = {NULL};
#else

static void run(const gs_latent_view *all, const gs_latent_job *job, uint32_t task,
                uint32_t index) {
    gs_run_latent_phase(gs_view_of_task(*all, job, task, index), job);
}

const gs_latent_loops GS_SIMD_SYMBOL(gs_latent_loops) = {run};
#endif
