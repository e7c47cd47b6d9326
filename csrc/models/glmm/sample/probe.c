/* Writes z straight to the transport, in place of the latent part. */
#include "models/glmm/sample/probe.h"

static gs_status evaluate(gs_store *scratch, gs_mixed_posterior *p, const gs_posterior_probe *probe,
                          gs_call *call) {
    gs_transport *t = &p->density.transport;
    size_t chains = p->density.latent.chains, size = p->target.size, n = p->density.effects.count,
           bytes = n * sizeof(double);
    double *points;
    GS_TRY(gs_store_doubles(scratch, chains * size, &points, call));
    for (size_t c = 0; c < chains; c++) {
        const double *offsets = probe->offsets + c * (size + n);
        for (size_t j = 0; j < size; j++)
            points[c * size + j] = p->centre[j] + offsets[j];
        p->target.report(p, points + c * size, probe->draws + c * gs_reported_size(&p->target));
        GS_TRY(gs_buffer_write(&t->z, c * bytes, offsets + size, bytes, call));
    }
    for (size_t k = 0; k < probe->repeats; k++)
        GS_TRY(p->target.evaluate(p, chains, points, probe->values, probe->gradients, call));
    GS_TRY(gs_buffer_download(&t->gradients, probe->z_gradients, chains * bytes, call));
    return gs_buffer_download(&t->reported, probe->effects, chains * bytes, call);
}

gs_status gs_probe_posterior(gs_mixed_posterior *posterior, const gs_posterior_probe *probe,
                             gs_call *call) {
    gs_mixed_density *density = &posterior->density;
    gs_store scratch = gs_store_on(density->lanes.store.device);
    density->latent.is_running = false;
    density->has_z = true;
    gs_status status = evaluate(&scratch, posterior, probe, call);
    density->has_z = false;
    density->latent.is_running = true;
    gs_store_release(&scratch);
    return status;
}
