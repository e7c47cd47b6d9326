/* One pass counts the vanished weights. Only if there are any do the rows come to the host. */
#include "models/glm/absorb/vanished.h"

#include <math.h>
#include <string.h>

/* Marks the vanished zeros and the inactive rows, in the model's order, and counts the first. */
static gs_status mark_rows(gs_store *scratch, const gs_absorbed_objective *o, double max_weight,
                           uint8_t *skips, size_t *count, gs_call *call) {
    const gs_crossing *crossing = &o->rows->crossing;
    const gs_row_data *data = &o->search.objective.model.row_data;
    const uint32_t *order;
    double *weights;
    GS_TRY(gs_fetch_indices(scratch, &crossing->order, crossing->rows, &order, call));
    GS_TRY(gs_store_array(scratch, crossing->rows, sizeof *weights, (void *)&weights, call));
    GS_TRY(gs_download_reals(scratch, &o->working, crossing->rows, weights, call));
    memset(skips, 1, crossing->all_rows);
    *count = 0;
    for (size_t i = 0; i < crossing->rows; i++) {
        size_t row = order[i];
        skips[row] = weights[i] < max_weight * gs_scaled_weight(data, row) &&
                     data->values[GS_DATA_Y][row] <= 0;
        *count += skips[row];
    }
    return gs_poll(call);
}

static gs_status loses_rank(const gs_crossing *crossing, const gs_coded *factors,
                            const gs_null_space *null_space, const uint8_t *skips, bool *is_lost,
                            gs_call *call) {
    gs_crossing rest;
    gs_null_space space;
    gs_status status = gs_crossing_init(&rest, crossing->store.device, factors,
                                        crossing->factor_count, crossing->all_rows, skips, call);
    if (status == GS_OK)
        status = gs_find_null_space(&rest, &space, &rest.store.arena, call);
    *is_lost = status == GS_OK && space.rank < null_space->rank &&
               space.relations.is_exact == null_space->relations.is_exact;
    gs_crossing_release(&rest);
    return status;
}

static gs_status test_rows(gs_store *scratch, gs_absorbed_curvature *c, const gs_coded *factors,
                           const gs_null_space *null_space, double max_weight, gs_call *call) {
    const gs_absorbed_objective *o = c->objective;
    const gs_crossing *crossing = &o->rows->crossing;
    uint8_t *skips;
    size_t count;
    GS_TRY(gs_store_array(scratch, crossing->all_rows, 1, (void *)&skips, call));
    GS_TRY(mark_rows(scratch, o, max_weight, skips, &count, call));
    /* A fit that is exact, zeros and all, is separated whatever separates it. */
    bool is_exact = -o->search.maximum.value < max_weight * (double)crossing->rows;
    c->is_separated = count > 0 && (is_exact || count == crossing->rows);
    if (count == 0 || c->is_separated)
        return GS_OK;
    return loses_rank(crossing, factors, null_space, skips, &c->is_separated, call);
}

gs_status gs_test_vanished_rows(gs_absorbed_curvature *curvature, const gs_coded *factors,
                                const gs_null_space *null_space, gs_call *call) {
    gs_absorbed_objective *o = curvature->objective;
    const gs_glm *model = &o->search.objective.model;
    if (model->design.family->link != GS_LINK_LOG || curvature->is_separated ||
        o->search.outcome == GS_FIT_SEPARATED || o->search.outcome == GS_FIT_UNFINISHED)
        return GS_OK;
    double mean_weight = curvature->columns->total_weight / o->search.target.rows, count;
    double max_weight = pow(o->search.target.epsilon, 0.7) * curvature->start_weight / mean_weight;
    gs_absorbed_job job = o->job;
    o->job.wants_expected = true;
    o->job.counts_below = (float)max_weight;
    GS_TRY(gs_pass_at(o, o->search.maximum.point, &count, call));
    o->job = job;
    if (!(count > 0))
        return GS_OK;
    memset(curvature->move, 0, o->rows->x.width * sizeof(double)); /* no slope is blamed */
    GS_RETURN_WITH_SCRATCH(o->rows->store.device, test_rows, curvature, factors, null_space,
                           max_weight, call);
}
