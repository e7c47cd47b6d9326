#include "models/glm/model.h"

#include <float.h>
#include <math.h>

#include "base/size.h"
#include "models/glm/pack.h"
#include "models/glm/passes.h"

gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    size_t rows = input->x.rows, columns = input->x.columns;
    *model = (gs_glm){.intercept = input->intercept};
    if (rows == 0)
        return GS_FAIL(call, GS_ERROR_VALUE, "X and y have no rows");
    if (columns > GS_GLM_MOST_COLUMNS)
        return GS_FAIL(call, GS_ERROR_VALUE, "X has %zu columns, and the limit is %d", columns,
                       GS_GLM_MOST_COLUMNS);
    GS_TRY(gs_check_dtype(input->device, input->storage, call));

    gs_glm_design *design = &model->design;
    *design = (gs_glm_design){.device = input->device,
                              .family = input->family,
                              .storage = input->storage,
                              .compute = input->storage == GS_FLOAT64 ? GS_FLOAT64 : GS_FLOAT32,
                              .rows = rows,
                              .columns = columns,
                              .tiles = gs_divide_up(rows, GS_TILE_ROWS)};
    model->scaling = gs_arena_take(&model->arena, columns, sizeof(gs_scaling));
    GS_TRY(gs_arena_check(&model->arena, call));
    GS_TRY(gs_pack_outcomes(design, input->y, &model->mean_y, call));
    if (input->offset)
        GS_TRY(gs_pack_offset(design, *input->offset, &model->mean_offset, call));
    GS_TRY(gs_choose_scaling(&input->x, model->scaling, call));
    GS_TRY(gs_pack_columns(design, &input->x, model->scaling, call));
    return gs_coordinates_init(&model->coordinates, model->scaling, columns, input->intercept,
                               &model->arena, call);
}

void gs_glm_release(gs_glm *model) {
    gs_buffer_release(&model->design.x);
    gs_buffer_release(&model->design.y);
    gs_buffer_release(&model->design.offset);
    gs_arena_free(&model->arena);
}

/* Points, in whichever coordinates `to_stored` starts from, made ready for the passes. */
typedef struct {
    gs_glm_design design;
    bool owns_offset;
    const gs_map *to_stored;
    size_t count;
    double *coefficients;
    gs_arena arena;
} request;

static void close_request(request *r) {
    if (r->owns_offset)
        gs_buffer_release(&r->design.offset);
    gs_arena_free(&r->arena);
}

/* Close the request even if this fails. */
static gs_status open_request(request *r, const gs_glm *model, const gs_map *to_stored,
                              gs_glm_query query, gs_call *call) {
    *r = (request){model->design, query.offset != NULL, to_stored, query.count, NULL, {0}};
    double mean;
    if (query.offset)
        GS_TRY(gs_pack_offset(&r->design, *query.offset, &mean, call));
    r->coefficients = gs_arena_doubles(&r->arena, gs_size_product(query.count, to_stored->outputs));
    GS_TRY(gs_arena_check(&r->arena, call));
    for (size_t i = 0; i < query.count; i++)
        gs_map_apply(to_stored, query.parameters + i * to_stored->inputs,
                     r->coefficients + i * to_stored->outputs);
    return GS_OK;
}

static gs_status answer_totals(request *r, double *values, double *gradients, gs_call *call) {
    size_t each = gs_glm_total_count(&r->design);
    double *totals = gs_arena_doubles(&r->arena, r->count * each);
    GS_TRY(gs_arena_check(&r->arena, call));
    GS_TRY(gs_glm_totals(&r->design, r->count, r->coefficients, totals, call));
    for (size_t i = 0; i < r->count; i++) {
        values[i] = totals[i * each + GS_VALUE_TOTAL];
        gs_map_pull(r->to_stored, totals + i * each + GS_CONSTANT_TOTAL,
                    gradients + i * r->to_stored->inputs);
    }
    return GS_OK;
}

static gs_status answer_information(request *r, double *matrices, gs_call *call) {
    size_t stored = r->to_stored->outputs, size = r->to_stored->inputs;
    double *information = gs_arena_doubles(&r->arena, stored * stored);
    GS_TRY(gs_arena_check(&r->arena, call));
    for (size_t i = 0; i < r->count; i++) {
        GS_TRY(gs_glm_information(&r->design, r->coefficients + i * stored, information, call));
        GS_TRY(gs_map_pull_matrix(r->to_stored, information, matrices + i * size * size, call));
    }
    return GS_OK;
}

static gs_status find_totals(const gs_glm *model, const gs_map *to_stored, gs_glm_query query,
                             double *values, double *gradients, gs_call *call) {
    request r;
    gs_status status = open_request(&r, model, to_stored, query, call);
    if (status == GS_OK)
        status = answer_totals(&r, values, gradients, call);
    close_request(&r);
    return status;
}

static gs_status find_information(const gs_glm *model, const gs_map *to_stored, gs_glm_query query,
                                  double *matrices, gs_call *call) {
    request r;
    gs_status status = open_request(&r, model, to_stored, query, call);
    if (status == GS_OK)
        status = answer_information(&r, matrices, call);
    close_request(&r);
    return status;
}

gs_status gs_glm_value_and_gradient(const gs_glm *model, gs_glm_query query, double *values,
                                    double *gradients, gs_call *call) {
    return find_totals(model, &model->coordinates.natural_to_stored, query, values, gradients,
                       call);
}

gs_status gs_glm_row_scores(const gs_glm *model, gs_glm_query query, double *scores,
                            gs_call *call) {
    request r;
    gs_status status = open_request(&r, model, &model->coordinates.natural_to_stored, query, call);
    for (size_t i = 0; status == GS_OK && i < query.count; i++)
        status = gs_glm_scores(&r.design, r.coefficients + i * r.to_stored->outputs,
                               scores + i * r.design.rows, call);
    close_request(&r);
    return status;
}

gs_status gs_glm_hessians(const gs_glm *model, gs_glm_query query, double *hessians,
                          gs_call *call) {
    size_t size = model->coordinates.size;
    GS_TRY(find_information(model, &model->coordinates.natural_to_stored, query, hessians, call));
    for (size_t i = 0; i < query.count * size * size; i++)
        hessians[i] = -hessians[i];
    return GS_OK;
}

static gs_status evaluate(void *context, size_t count, const double *points, double *values,
                          double *gradients, gs_call *call) {
    const gs_glm *model = context;
    return find_totals(model, &model->coordinates.working_to_stored,
                       (gs_glm_query){count, points, NULL}, values, gradients, call);
}

static gs_status curvature(void *context, const double *point, double *matrix, gs_call *call) {
    const gs_glm *model = context;
    return find_information(model, &model->coordinates.working_to_stored,
                            (gs_glm_query){1, point, NULL}, matrix, call);
}

/* The linear predictor of every row at the start, but for the offset. */
static double first_level(const gs_glm *model) {
    if (!model->coordinates.has_level)
        return 0;
    return model->design.family->start(model->mean_y, (double)model->design.rows);
}

/* The curvature is taken without the offset, so that every row has the same weight. */
static gs_status start(void *context, double *point, double *matrix, gs_call *call) {
    gs_glm level = *(const gs_glm *)context;
    level.design.offset = (gs_buffer){0};
    for (size_t i = 0; i < level.coordinates.size; i++)
        point[i] = 0;
    if (level.coordinates.has_level)
        point[0] = first_level(&level);
    GS_TRY(curvature(&level, point, matrix, call));
    if (level.coordinates.has_level)
        point[0] -= level.mean_offset;
    return GS_OK;
}

gs_target gs_glm_target(const gs_glm *model) {
    double epsilon = gs_glm_is_single(&model->design) ? FLT_EPSILON : DBL_EPSILON;
    const double host_noise = 1e-13; /* from factoring thousands of columns in float64 */
    gs_row first_row = model->design.family->row(model->mean_y, first_level(model));
    return (gs_target){.size = model->coordinates.size,
                       .epsilon = epsilon,
                       .rank_tolerance = 16 * epsilon + host_noise,
                       .unit_travel = first_row.weight,
                       .model = (void *)model,
                       .evaluate = evaluate,
                       .curvature = curvature,
                       .start = start};
}
