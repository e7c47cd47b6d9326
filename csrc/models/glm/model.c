#include "models/glm/model.h"

#include <math.h>

#include "models/glm/subsample.h"

gs_status gs_glm_describe(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    *model = (gs_glm){.intercept = input->intercept};
    const gs_family *family = input->family;
    size_t rows = input->x.rows, columns = input->x.columns, classes = input->classes;
    if (rows == 0)
        return GS_FAIL(call, GS_ERROR_VALUE, "X and y have no rows");
    if (columns > GS_GLM_MAX_COLUMNS)
        return GS_FAIL(call, GS_ERROR_VALUE, "X has %zu columns, and the limit is %d", columns,
                       GS_GLM_MAX_COLUMNS);
    if (gs_has_classes(family) && (classes < 2 || classes > GS_GLM_MAX_CLASSES))
        return GS_FAIL(call, GS_ERROR_VALUE, "the %s family takes 2 to %d classes, but y has %zu",
                       gs_family_name(family), GS_GLM_MAX_CLASSES, classes);
    GS_TRY(gs_check_dtype(input->device, input->storage, call));
    model->design =
        (gs_glm_design){.device = input->device,
                        .family = family,
                        .storage = input->storage,
                        .compute = input->storage == GS_FLOAT64 ? GS_FLOAT64 : GS_FLOAT32,
                        .rows = rows,
                        .columns = columns,
                        .tiles = gs_divide_up(rows, GS_TILE_ROWS),
                        .predictors = gs_has_class_predictors(family) ? classes - 1 : 1,
                        .extras = gs_has_cutpoints(family) ? classes - 1 : gs_has_shape(family),
                        .setting = family->distribution->has_power ? input->power : 0,
                        .y_scale = 1};
    model->scaling = gs_arena_take(&model->arena, columns, sizeof(gs_scaling));
    return gs_arena_check(&model->arena, call);
}

void gs_glm_choose_centres(gs_glm *model) {
    gs_glm_design *design = &model->design;
    if (!gs_glm_is_single(design))
        return;
    design->offset_centre = model->summary.shift.mean;
    if (design->family->distribution->has_squared_error &&
        design->family->link == GS_LINK_IDENTITY) {
        design->y_centre = model->summary.mean_y;
        design->y_scale = model->summary.sd_y > 0 ? exp2(round(log2(model->summary.sd_y))) : 1;
    }
}

/* A stored constant is the intercept plus each centre times its coefficient. */
gs_status gs_glm_map_to_stored(gs_glm *model, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t block = gs_glm_block_size(model), count = design->predictors * block;
    gs_sparse *map = &model->to_stored;
    *map = gs_sparse_take(&model->arena, count + design->extras, gs_glm_stored_size(design),
                          2 * count + design->extras);
    GS_TRY(gs_arena_check(&model->arena, call));
    for (size_t k = 0; k < design->predictors; k++) {
        size_t constant = k * (design->columns + 1), first = k * block + model->intercept;
        gs_sparse_add(map, constant, k * block, model->intercept);
        for (size_t j = 0; j < design->columns; j++)
            gs_sparse_add(map, constant, first + j, model->scaling[j].centre);
        for (size_t j = 0; j < design->columns; j++)
            gs_sparse_add(map, constant + 1 + j, first + j, model->scaling[j].scale);
    }
    for (size_t e = 0; e < design->extras; e++)
        gs_sparse_add(map, gs_glm_coefficient_count(design) + e, count + e, 1);
    return GS_OK;
}

gs_status gs_glm_hold(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    gs_glm_design *design = &model->design;
    gs_arena *arena = &model->arena;
    GS_TRY(gs_glm_describe(model, input, call));
    GS_TRY(gs_sides_init(&model->sides, design, input->sides, input->x.row_numbers, arena, call));
    GS_TRY(gs_summarise(&model->summary, design, &model->sides, arena, call));
    if (!input->is_part)
        GS_TRY(gs_require_rows(&model->summary, design, call));
    GS_TRY(gs_saturated_init(&model->saturated, design, &model->sides, arena, call));
    gs_glm_choose_centres(model);
    gs_placement placement =
        input->placement ? *input->placement : (gs_placement){.memory = SIZE_MAX};
    gs_table x = input->x;
    x.row_flags = input->scales_by_all_rows ? NULL : model->sides.row_flags;
    GS_TRY(gs_blocks_init(&model->blocks, design, &x, &model->sides, placement, model->scaling,
                          arena, call));
    return gs_glm_map_to_stored(model, call);
}

gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    GS_TRY(gs_glm_hold(model, input, call));
    return gs_glm_take_sample(model, input, call);
}

void gs_glm_release(gs_glm *model) {
    if (model->sample) {
        gs_blocks_release(&model->sample->blocks);
        gs_arena_free(&model->sample->arena);
    }
    gs_blocks_release(&model->blocks);
    gs_arena_free(&model->arena);
}

gs_status gs_glm_with_offset(const gs_glm *model, const gs_run *offset, gs_glm *copy,
                             gs_call *call) {
    *copy = *model;
    copy->arena = (gs_arena){0};
    if (!offset)
        return GS_OK;
    copy->has_other_offset = true;
    copy->sample = NULL;
    copy->sample_rows = model->design.rows;
    GS_TRY(gs_sides_replace_offset(&copy->sides, &copy->design, *offset, &copy->arena, call));
    copy->summary.shift = gs_summarise_shifts(&copy->design, &copy->sides);
    gs_glm_choose_centres(copy);
    return GS_OK;
}
