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

static size_t max_off_centre(const gs_glm *model, const bool *left_out) {
    size_t found = GS_NOWHERE;
    double most = 0;
    for (size_t i = 0; !gs_glm_cuts(&model->design) && i < gs_glm_block_size(model); i++) {
        gs_scaling column = column_of(model, i);
        double distance = column.centre == 0 ? 0 : fabs(column.centre) / column.reach;
        if (distance > most && !(left_out && left_out[i])) {
            most = distance;
            found = i;
        }
    }
    return found;
}

static size_t level_among(const gs_glm *model, const bool *left_out) {
    size_t found = max_off_centre(model, left_out);
    return found != GS_NOWHERE && column_of(model, found).reach == 0 ? found : GS_NOWHERE;
}

size_t gs_glm_level(const gs_glm *model) {
    return level_among(model, NULL);
}

/* Adds `times` the sum of centre times coefficient, over a block's parameters but the pivot. */
static void add_centres(const gs_coordinates *c, const gs_glm *model, size_t first, double times,
                        gs_sparse *map, size_t output) {
    for (size_t i = 0; i < gs_glm_block_size(model); i++) {
        gs_scaling column = column_of(model, i);
        if (i != c->pivot && c->place[first + i] != GS_NOWHERE)
            gs_sparse_add(map, output, c->place[first + i], column.centre / column.scale * times);
    }
}

/* Adds `times` the pivot's natural coefficient. */
static void add_pivot(const gs_coordinates *c, const gs_glm *model, size_t first, double times,
                      gs_sparse *map, size_t output) {
    double factor = times / column_of(model, c->pivot).centre;
    gs_sparse_add(map, output, c->place[first + c->pivot], factor);
    add_centres(c, model, first, -factor, map, output);
}

static void map_block(gs_coordinates *c, const gs_glm *model, size_t predictor, bool is_separable) {
    size_t first = predictor * gs_glm_block_size(model);
    size_t constant = predictor * (model->design.columns + 1);
    if (c->pivot != GS_NOWHERE)
        gs_sparse_add(&c->to_stored, constant, c->place[first + c->pivot], 1);
    else if (is_separable)
        add_centres(c, model, first, 1, &c->to_stored, constant);
    for (size_t i = 0; i < gs_glm_block_size(model); i++) {
        size_t place = c->place[first + i], stored = constant + 1 + i - model->intercept;
        gs_scaling column = column_of(model, i);
        if (place == GS_NOWHERE)
            continue;
        if (i == c->pivot)
            add_pivot(c, model, first, 1, &c->to_natural, first + i);
        else
            gs_sparse_add(&c->to_natural, first + i, place, 1 / column.scale);
        if (gs_is_constant(&column)) /* its stored values are 0, if it has any */
            continue;
        if (i == c->pivot)
            add_pivot(c, model, first, column.scale, &c->to_stored, stored);
        else
            gs_sparse_add(&c->to_stored, stored, place, 1);
    }
}

static void assign_places(gs_coordinates *c, const gs_glm *model, gs_coordinate_options options) {
    const gs_glm_design *design = &model->design;
    size_t block = gs_glm_block_size(model), count = design->predictors * block;
    for (size_t k = 0; k < design->predictors; k++) {
        size_t start = c->size;
        c->size += c->pivot != GS_NOWHERE;
        for (size_t i = 0; i < block; i++)
            c->place[k * block + i] = i == c->pivot                             ? start
                                      : options.left_out && options.left_out[i] ? GS_NOWHERE
                                                                                : c->size++;
        c->block = c->size - start;
    }
    for (size_t e = 0; e < design->extras; e++)
        c->place[count + e] = gs_glm_cuts(design) || options.with_shape ? c->size++ : GS_NOWHERE;
}

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_glm *model,
                              gs_coordinate_options options, gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t natural = gs_glm_size(model), count = natural - design->extras;
    gs_coordinates c = {.level = level_among(model, options.left_out), .level_step = 1};
    c.pivot = options.is_separable ? GS_NOWHERE : max_off_centre(model, options.left_out);
    if (c.level != GS_NOWHERE && options.is_separable)
        c.level_step = column_of(model, c.level).centre / column_of(model, c.level).scale;
    c.place = gs_arena_take(arena, natural, sizeof *c.place);
    GS_TRY(gs_arena_check(arena, call));
    assign_places(&c, model, options);
    c.to_stored = gs_sparse_take(arena, c.size, gs_glm_stored_size(design), 3 * natural);
    c.to_natural =
        gs_sparse_take(arena, c.size, natural, 2 * natural + gs_glm_cuts(design) * count);
    GS_TRY(gs_arena_check(arena, call));

    for (size_t k = 0; k < design->predictors; k++)
        map_block(&c, model, k, options.is_separable);
    for (size_t e = 0; e < design->extras && c.place[count + e] != GS_NOWHERE; e++) {
        gs_sparse_add(&c.to_stored, gs_glm_coefficient_count(design) + e, c.place[count + e], 1);
        gs_sparse_add(&c.to_natural, count + e, c.place[count + e], 1);
        if (gs_glm_cuts(design) && !options.is_separable)
            add_centres(&c, model, 0, 1, &c.to_natural, count + e);
    }
    *coordinates = c;
    return GS_OK;
}

/* Jacobi's method, which is exact after two sweeps: a pivot or a cutpoint depends only on
 * parameters that depend on no other. */
gs_status gs_coordinates_from_natural(const gs_coordinates *coordinates, const double *natural,
                                      double *point, gs_call *call) {
    const gs_sparse *map = &coordinates->to_natural;
    gs_arena arena = {0};
    double *reached = gs_arena_doubles(&arena, map->outputs);
    GS_TRY(gs_arena_check(&arena, call));
    for (int sweep = 0; sweep < 2; sweep++) {
        gs_sparse_apply(map, point, reached);
        for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++)
            if (coordinates->place[e->output] == e->input)
                point[e->input] += (natural[e->output] - reached[e->output]) / e->factor;
    }
    gs_arena_free(&arena);
    return GS_OK;
}
