/* Expresses the penalty in a search's parameters. */
#include "models/glm/path/track.h"

#include <math.h>

#include "models/glm/start.h"

/* A column that is constant in the track's rows repeats the constants, or is 0. */
static void weigh_column(gs_track *t, size_t j, gs_column_penalty penalty,
                         const gs_weighted_moments *moments) {
    const gs_path_layout *layout = t->layout;
    bool is_idle =
        moments->sds[j] == 0 && (layout->constants || moments->means[j] + layout->shifts[j] == 0);
    for (size_t k = 0, at = gs_path_position(layout, j); k < layout->classes; k++, at++) {
        t->is_fixed[at] = is_idle;
        t->search.l1_weights[at] = is_idle ? 0 : t->weight * penalty.weight * penalty.factor;
        t->search.l2_weights[at] = t->search.l1_weights[at] * penalty.factor;
    }
}

gs_status gs_track_init(gs_track *t, const gs_path_layout *layout, gs_penalty_options penalty,
                        double subset, const gs_weighted_moments *moments, gs_arena *arena,
                        gs_call *call) {
    const gs_glm *model = layout->model;
    *t = (gs_track){.layout = layout, .model = *model, .subset = subset, .weight = moments->weight};
    t->aux = gs_glm_start_aux(model);
    t->is_fixed = gs_arena_alloc(arena, layout->size, sizeof(bool));
    gs_path_search_init(&t->search, &layout->target, layout->max_moves, arena);
    gs_column_penalty *columns = gs_arena_alloc(arena, model->design.columns, sizeof *columns);
    double *scratch = gs_arena_doubles(arena, gs_glm_standardized_size(&model->design));
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_column_penalties(model, penalty, moments, columns, call));
    for (size_t j = 0; j < model->design.columns; j++)
        weigh_column(t, j, columns[j], moments);
    gs_path_start(layout, scratch, t->search.best.point);
    return GS_OK;
}

double gs_track_max_l1(const gs_track *t) {
    double largest = 0;
    for (size_t j = 0; j < t->layout->size; j++)
        if (t->search.l1_weights[j] > 0)
            largest = fmax(largest, fabs(t->search.state.gradient[j]) / t->search.l1_weights[j]);
    return largest;
}

double gs_track_deviance(const gs_track *t, double value) {
    return isfinite(value) ? 2 * fmax(-value * t->model.row_data.weight_unit, 0) : INFINITY;
}
