/* Builds the maps of layout.h. */
#include "models/glm/path/layout.h"

#include <math.h>
#include <string.h>

#include "models/glm/start.h"

static bool has_intercepts(const gs_path_layout *layout) {
    return layout->constants && !gs_glm_cutpoint_count(&layout->model->design);
}

/* Adds a multiple of a class's coefficient, less the reference class's. */
static void add_contrast(const gs_path_layout *layout, size_t column, size_t predictor,
                         double multiple, gs_sparse *map, size_t output) {
    size_t first = gs_path_position(layout, column);
    gs_sparse_add(map, output, first + predictor, multiple);
    if (layout->classes > layout->model->design.predictors)
        gs_sparse_add(map, output, first + layout->classes - 1, -multiple);
}

gs_status gs_path_map(const gs_path_layout *layout, gs_selection selection, gs_sparse *map,
                      gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &layout->model->design;
    gs_query query = {.selection = selection};
    size_t columns = gs_query_columns(design, &query), outputs = gs_query_dim(design, &query);
    *map = gs_sparse_alloc(arena, gs_path_position(layout, columns), outputs,
                           (layout->classes > 1 ? 4 : 2) * outputs);
    GS_TRY(gs_arena_check(arena, call));
    for (size_t k = 0; k < design->predictors; k++) {
        size_t constant = k * (columns + 1);
        if (has_intercepts(layout))
            gs_sparse_add(map, constant, k, 1);
        for (size_t j = 0; j < columns; j++)
            add_contrast(layout, j, k, layout->shifts[gs_selected_column(selection, j)], map,
                         constant);
        for (size_t j = 0; j < columns; j++)
            add_contrast(layout, j, k, 1, map, constant + 1 + j);
    }
    for (size_t c = 0; c < gs_glm_cutpoint_count(design); c++)
        gs_sparse_add(map, columns + 1 + c, c, 1);
    return GS_OK;
}

gs_status gs_path_layout_init(gs_path_layout *layout, const gs_glm *model, const double *means,
                              const double *weights, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    bool has_intercept = gs_glm_intercept_index(model) != GS_NO_INDEX;
    *layout = (gs_path_layout){.model = model, .classes = gs_moment_blocks(design)};
    layout->constants = has_intercept ? design->predictors : gs_glm_cutpoint_count(design);
    layout->row_weight = gs_glm_start_weight(model);
    layout->size = gs_path_position(layout, design->columns);
    layout->shifts = gs_arena_doubles(arena, design->columns);
    layout->max_moves = gs_arena_doubles(arena, layout->size);
    gs_coordinate_options options = {.is_separable = !layout->constants};
    GS_TRY(gs_objective_init(&layout->objective, model, options, arena, call));
    layout->target = gs_objective_target(&layout->objective);
    layout->target.size = layout->size;
    for (size_t c = 0; c < layout->constants; c++)
        layout->max_moves[c] = INFINITY;
    for (size_t j = 0; j < design->columns; j++) {
        const gs_scaling *column = &model->scaling[j];
        bool is_centred = !(weights && weights[j] == 0 && gs_has_two_values(column));
        layout->shifts[j] =
            layout->constants ? -means[j] * is_centred : column->centre / column->scale;
        for (size_t k = 0; k < layout->classes; k++)
            layout->max_moves[gs_path_position(layout, j) + k] = gs_glm_max_move(model, j);
    }
    return gs_path_map(layout, (gs_selection){0}, &layout->to_standardized, arena, call);
}

void gs_path_start(const gs_path_layout *layout, double *standardized, double *point) {
    size_t dim = layout->model->design.columns + 1;
    gs_glm_fit_constants(layout->model, standardized);
    for (size_t c = 0; c < layout->constants; c++)
        point[c] = standardized[has_intercepts(layout) ? c * dim : dim + c];
}

void gs_path_standardize(const gs_path_layout *layout, const double *point, double aux,
                         double *standardized) {
    const gs_glm_design *design = &layout->model->design;
    gs_sparse_apply(&layout->to_standardized, point, standardized);
    if (gs_has_scalar_aux(design->family))
        standardized[gs_glm_coefficient_count(design)] = aux;
}

/* Optimizer coordinates are the standardized ones, with the constant as the intercept, or else
 * taken from the cutpoints (coordinates.h). */
void gs_path_to_user(const gs_path_layout *layout, const double *standardized, double *optimizer,
                     double *user_vector) {
    const gs_glm *model = layout->model;
    const gs_glm_design *design = &model->design;
    const gs_coordinates *c = &layout->objective.coordinates;
    size_t block_size = gs_glm_coef_block_size(model), dim = design->columns + 1;
    for (size_t k = 0; k < design->predictors; k++)
        for (size_t i = 0; i < block_size; i++)
            optimizer[c->position[k * block_size + i]] =
                standardized[k * dim + (i == c->intercept ? 0 : 1 + i - model->intercept)];
    for (size_t e = 0; e < gs_glm_cutpoint_count(design); e++)
        optimizer[c->position[block_size + e]] = standardized[dim + e] - standardized[0];
    gs_sparse_apply(&c->to_user, optimizer, user_vector);
    if (gs_has_scalar_aux(design->family))
        user_vector[gs_glm_size(model) - 1] = gs_glm_scalar_aux(model, standardized);
}
