/* Joins the rows, the transport and the sampler's latent vectors in one table of lanes. */
#include "models/glmm/sample/density.h"

#include "design/levels/codes.h"
#include "models/glm/likelihood.h"
#include "models/glmm/sample/packing.h"

gs_status gs_sampling_device(const gs_density_input *input, gs_device **device, gs_call *call) {
    *device = input->model->design.device;
    for (size_t g = 0; g < input->group_count; g++)
        if (input->groups[g].size > GS_MAX_DEVICE_COLUMNS)
            return gs_cpu_device(device, call);
    return GS_OK;
}

static gs_status check_levels(const gs_grouping_input *input, gs_call *call) {
    for (const gs_group_input *g = input->groups; g < input->groups + input->group_count; g++) {
        size_t count;
        GS_TRY(gs_count_levels(g->factor, input->rows, input->skips, &count, call));
        if (count < g->factor.levels)
            return GS_FAIL(call, GS_ERROR_VALUE, "some level of %.300s has no row", g->name);
    }
    return GS_OK;
}

static gs_status lay_out(gs_mixed_density *d, const gs_density_input *input, gs_packing *packing,
                         gs_call *call) {
    const gs_glm *model = input->model;
    gs_grouping_input groups = {model->design.device, input->groups, input->group_count,
                                model->design.rows, model->row_data.row_flags};
    gs_device *device;
    GS_TRY(gs_sampling_device(input, &device, call));
    GS_TRY(gs_packing_init(packing, model, &groups, input->coordinates, call));
    GS_TRY(check_levels(&groups, call));
    d->size = packing->fixed.coordinates.size;
    d->anchor = gs_arena_doubles(&d->arena, d->size);
    GS_TRY(gs_arena_check(&d->arena, call));
    GS_TRY(gs_effects_init(&d->effects, &packing->z, input->groups, &d->arena, call));

    size_t inputs = GS_LATENT_INPUTS;
    GS_TRY(gs_plan_rows(&d->rows, packing, device, &inputs, call));
    gs_plan_transport(&d->transport, &d->effects, d->size - gs_has_scalar_aux(model->design.family),
                      &inputs);
    d->lanes = gs_lanes_on(device, input->chains, inputs);
    gs_reserve_latent(&d->latent, &d->lanes, d->effects.count, input->chains);
    GS_TRY(gs_reserve_transport(&d->transport, &d->lanes, call));
    gs_reserve_rows(&d->rows, packing, &d->lanes);
    GS_TRY(gs_allocate_lanes(&d->lanes, call));

    packing->effects = &d->effects;
    packing->effect_row = d->transport.job.effect_row;
    GS_TRY(gs_store_rows(&d->rows, packing, call));
    return gs_store_transport(&d->transport, call);
}

gs_status gs_density_init(gs_mixed_density *density, const gs_density_input *input, gs_call *call) {
    gs_packing packing = {0};
    *density = (gs_mixed_density){0};
    gs_status status = lay_out(density, input, &packing, call);
    gs_packing_release(&packing);
    GS_TRY(status);
    const gs_transport *t = &density->transport;
    return gs_store_latent(&density->latent, (gs_latent_ports){t->z, t->gradients, t->reported},
                           call);
}

void gs_density_release(gs_mixed_density *density) {
    gs_release_latent(&density->latent);
    gs_release_transport(&density->transport);
    gs_release_rows(&density->rows);
    gs_release_lanes(&density->lanes);
    gs_arena_free(&density->arena);
}

static double scalar_aux(const gs_mixed_density *d, const double *parameters) {
    return gs_has_scalar_aux(d->rows.model->design.family) ? parameters[d->size - 1] : 1;
}

gs_derivatives gs_precision_at(const gs_mixed_density *density, const double *parameters) {
    return gs_glm_scaled_precision(density->rows.model, scalar_aux(density, parameters));
}

void gs_use_lanes(const gs_mixed_density *density, size_t count) {
    for (size_t lane = 0; lane < density->lanes.width; lane++)
        *gs_input(&density->lanes, GS_ACTIVE_ROW, lane) = lane < count;
}

void gs_set_lane(const gs_mixed_density *density, size_t lane, gs_mixed_point point) {
    const gs_transport *t = &density->transport;
    const gs_lanes *lanes = &density->lanes;
    *gs_input(lanes, GS_ACTIVE_ROW, lane) = 1;
    gs_set_parameters(&density->rows, lane, point.parameters);
    *gs_input(lanes, t->job.precision_row, lane) = gs_precision_at(density, point.parameters).value;
    for (size_t k = 0; k < t->upstream_count; k++)
        *gs_input(lanes, t->upstream_row + k, lane) = point.parameters[k] - density->anchor[k];
    for (size_t k = 0; k < density->effects.squares; k++)
        *gs_input(lanes, t->root_row + k, lane) = point.roots[k];
}

gs_status gs_run_density(const gs_mixed_density *density, gs_call *call) {
    gs_transport_mode mode = {.ignores_z = !density->latent.is_running && !density->has_z};
    GS_TRY(gs_send_inputs(&density->lanes, call));
    GS_TRY(gs_drift_latent(&density->latent, call));
    GS_TRY(gs_transport_forward(&density->transport, mode, call));
    GS_TRY(gs_pass_rows(&density->rows, GS_SCORE_PASS, call));
    GS_TRY(gs_transport_backward(&density->transport, mode, call));
    GS_TRY(gs_kick_latent(&density->latent, call));
    return gs_receive_results(&density->lanes, call);
}

double gs_read_gradient(const gs_mixed_density *density, size_t lane, double *gradient) {
    const gs_transport *t = &density->transport;
    double value = gs_read_totals(&density->rows, lane, gradient);
    for (size_t k = 0; k < density->size; k++)
        gradient[k] *= *gs_input(&density->lanes, t->job.precision_row, lane);
    for (size_t k = 0; k < t->upstream_count; k++)
        for (size_t piece = t->first_pieces[k]; piece < t->first_pieces[k + 1]; piece++)
            gradient[k] -= gs_outgoing_result(&density->lanes, piece, lane);
    return value;
}

double gs_read_lane(const gs_mixed_density *density, size_t lane, const double *parameters,
                    double *gradient, double *by_roots) {
    const gs_glm *model = density->rows.model;
    gs_derivatives precision = gs_precision_at(density, parameters),
                   saturated = gs_saturated_sum(&model->saturated, scalar_aux(density, parameters));
    double value = precision.value * gs_read_gradient(density, lane, gradient),
           by_log_precision = value;
    for (size_t g = 0; g < density->effects.group_count; g++) {
        const gs_effect_group *group = &density->effects.groups[g];
        gs_lane_sums sums = density->transport.group_sums[g];
        value += gs_result(&density->lanes, sums, GS_LEVEL_VALUE, lane);
        by_log_precision += gs_result(&density->lanes, sums, GS_LEVEL_PRECISION, lane);
        for (size_t k = 0; k < group->size * group->size; k++)
            by_roots[group->square + k] = gs_result(&density->lanes, sums, GS_LEVEL_ROOT + k, lane);
    }
    if (gs_has_scalar_aux(model->design.family))
        gradient[density->size - 1] +=
            by_log_precision * precision.d1 / precision.value + saturated.d1;
    return value + saturated.value;
}
