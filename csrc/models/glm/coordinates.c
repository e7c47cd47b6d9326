/* Builds the sparse maps from optimizer coordinates to user and standardized coordinates. */
#include "models/glm/coordinates.h"

#include <math.h>

double gs_column_mean(const gs_scaling *column) {
    return column->centre + column->scale * column->stored_mean;
}

double gs_column_spread(const gs_scaling *column) {
    double spread =
        gs_is_constant(column) ? fabs(column->centre) : column->scale * column->stored_sd;
    return spread > 0 ? spread : 1;
}

/* The intercept is a column of ones. */
static gs_scaling column_of(const gs_glm *model, size_t parameter) {
    if (model->intercept && parameter == 0)
        return (gs_scaling){.centre = 1, .scale = 1};
    return model->scaling[parameter - model->intercept];
}

/* The pivot: the column whose centre is furthest from 0, relative to its spread. It is GS_NO_INDEX
 * if every centre is 0, or if the model has cutpoints. */
static size_t max_off_centre(const gs_glm *model, const bool *left_out) {
    size_t best = GS_NO_INDEX;
    double max_distance = 0;
    for (size_t i = 0; !gs_glm_cutpoint_count(&model->design) && i < gs_glm_coef_block_size(model);
         i++) {
        gs_scaling column = column_of(model, i);
        double distance = column.centre == 0 ? 0 : fabs(column.centre) / column.half_radius;
        if (distance > max_distance && !(left_out && left_out[i])) {
            max_distance = distance;
            best = i;
        }
    }
    return best;
}

/* A non-zero constant column is infinitely far off centre. */
static size_t find_intercept(const gs_glm *model, const bool *left_out) {
    size_t best = max_off_centre(model, left_out);
    return best != GS_NO_INDEX && column_of(model, best).half_radius == 0 ? best : GS_NO_INDEX;
}

size_t gs_glm_intercept_index(const gs_glm *model) {
    return find_intercept(model, NULL);
}

/* Adds `multiple` times the sum of centre * coefficient, over all of a block's parameters but the
 * pivot. */
static void add_centres(const gs_coordinates *c, const gs_glm *model, size_t first, double multiple,
                        gs_sparse *map, size_t output) {
    for (size_t i = 0; i < gs_glm_coef_block_size(model); i++) {
        gs_scaling column = column_of(model, i);
        if (i != c->pivot && c->position[first + i] != GS_NO_INDEX)
            gs_sparse_add(map, output, c->position[first + i],
                          column.centre / column.scale * multiple);
    }
}

/* Adds `multiple` times the pivot's coefficient in user coordinates. */
static void add_pivot(const gs_coordinates *c, const gs_glm *model, size_t first, double multiple,
                      gs_sparse *map, size_t output) {
    double factor = multiple / column_of(model, c->pivot).centre;
    gs_sparse_add(map, output, c->position[first + c->pivot], factor);
    add_centres(c, model, first, -factor, map, output);
}

static void map_coef_block(gs_coordinates *c, const gs_glm *model, size_t predictor,
                           bool is_separable) {
    size_t first = predictor * gs_glm_coef_block_size(model);
    size_t constant = predictor * (model->design.columns + 1);
    if (c->pivot != GS_NO_INDEX)
        gs_sparse_add(&c->to_standardized, constant, c->position[first + c->pivot], 1);
    else if (is_separable)
        add_centres(c, model, first, 1, &c->to_standardized, constant);
    for (size_t i = 0; i < gs_glm_coef_block_size(model); i++) {
        size_t position = c->position[first + i], output = constant + 1 + i - model->intercept;
        gs_scaling column = column_of(model, i);
        if (position == GS_NO_INDEX)
            continue;
        if (i == c->pivot)
            add_pivot(c, model, first, 1, &c->to_user, first + i);
        else
            gs_sparse_add(&c->to_user, first + i, position, 1 / column.scale);
        /* A constant column is stored as zeros, and the intercept is not stored. */
        if (gs_is_constant(&column))
            continue;
        if (i == c->pivot)
            add_pivot(c, model, first, column.scale, &c->to_standardized, output);
        else
            gs_sparse_add(&c->to_standardized, output, position, 1);
    }
}

static void assign_positions(gs_coordinates *c, const gs_glm *model,
                             gs_coordinate_options options) {
    const gs_glm_design *design = &model->design;
    size_t block_size = gs_glm_coef_block_size(model), count = design->predictors * block_size;
    for (size_t k = 0; k < design->predictors; k++) {
        size_t start = c->size;
        c->size += c->pivot != GS_NO_INDEX;
        for (size_t i = 0; i < block_size; i++)
            c->position[k * block_size + i] = i == c->pivot ? start
                                              : options.left_out && options.left_out[i]
                                                  ? GS_NO_INDEX
                                                  : c->size++;
        c->block_size = c->size - start;
    }
    for (size_t e = 0; e < design->aux_count; e++)
        c->position[count + e] =
            gs_glm_cutpoint_count(design) || options.with_aux ? c->size++ : GS_NO_INDEX;
}

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_glm *model,
                              gs_coordinate_options options, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t user_size = gs_glm_size(model), count = user_size - design->aux_count;
    gs_coordinates c = {.intercept = find_intercept(model, options.left_out), .intercept_step = 1};
    c.pivot = options.is_separable ? GS_NO_INDEX : max_off_centre(model, options.left_out);
    if (c.intercept != GS_NO_INDEX && options.is_separable)
        c.intercept_step =
            column_of(model, c.intercept).centre / column_of(model, c.intercept).scale;
    c.position = gs_arena_alloc(arena, user_size, sizeof *c.position);
    GS_TRY(gs_arena_check(arena, call));
    assign_positions(&c, model, options);
    c.to_standardized =
        gs_sparse_alloc(arena, c.size, gs_glm_standardized_size(design), 3 * user_size);
    c.to_user = gs_sparse_alloc(arena, c.size, user_size,
                                2 * user_size + gs_glm_cutpoint_count(design) * count);
    GS_TRY(gs_arena_check(arena, call));

    for (size_t k = 0; k < design->predictors; k++)
        map_coef_block(&c, model, k, options.is_separable);
    for (size_t e = 0; e < design->aux_count && c.position[count + e] != GS_NO_INDEX; e++) {
        gs_sparse_add(&c.to_standardized, gs_glm_coefficient_count(design) + e,
                      c.position[count + e], 1);
        gs_sparse_add(&c.to_user, count + e, c.position[count + e], 1);
        if (gs_glm_cutpoint_count(design) && !options.is_separable)
            add_centres(&c, model, 0, 1, &c.to_user, count + e);
    }
    *coordinates = c;
    return GS_OK;
}

/* Solves the linear map by Jacobi's method. Two sweeps are exact, because a pivot or a cutpoint
 * depends only on parameters that depend on no others. */
gs_status gs_coordinates_from_user(const gs_coordinates *coordinates, const double *user_vector,
                                   double *point, gs_call *call) {
    const gs_sparse *map = &coordinates->to_user;
    gs_arena arena = {0};
    double *mapped = gs_arena_doubles(&arena, map->outputs);
    GS_TRY(gs_arena_check(&arena, call));
    for (int sweep = 0; sweep < 2; sweep++) {
        gs_sparse_apply(map, point, mapped);
        for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++)
            if (coordinates->position[e->output] == e->input)
                point[e->input] += (user_vector[e->output] - mapped[e->output]) / e->factor;
    }
    gs_arena_free(&arena);
    return GS_OK;
}
