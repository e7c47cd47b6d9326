/* Makes and releases a GLM. */
#include "models/glm/model.h"

#include <math.h>

#include "models/glm/subsample.h"

gs_status gs_glm_describe(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    *model = (gs_glm){.intercept = input->intercept};
    const gs_family *family = input->family;
    size_t rows = input->x.rows, columns = input->x.columns, classes = input->classes;
    if (rows == 0)
        return GS_FAIL(call, GS_ERROR_VALUE, "X and y have no rows");
    if (columns > GS_GLM_MAX_TERM_COLUMNS)
        return GS_FAIL(call, GS_ERROR_VALUE, "X has %zu columns, and the limit is %d", columns,
                       GS_GLM_MAX_TERM_COLUMNS);
    if (gs_has_classes(family) && (classes < 2 || classes > GS_GLM_MAX_CLASSES))
        return GS_FAIL(call, GS_ERROR_VALUE, "the %s family takes 2 to %d classes, but y has %zu",
                       gs_family_name(family), GS_GLM_MAX_CLASSES, classes);
    GS_TRY(gs_check_dtype(input->device, input->storage, call));
    model->design = (gs_glm_design){
        .device = input->device,
        .family = family,
        .storage = input->storage,
        .compute = input->storage == GS_FLOAT64 ? GS_FLOAT64 : GS_FLOAT32,
        .rows = rows,
        .columns = columns,
        .tiles = gs_divide_up(rows, GS_TILE_ROWS),
        .predictors = gs_has_class_predictors(family) ? classes - 1 : 1,
        .aux_count = gs_has_cutpoints(family) ? classes - 1 : gs_has_scalar_aux(family),
        .row_parameter = family->distribution->has_power ? input->power : 0,
        .y_scale = 1};
    model->scaling = gs_arena_alloc(&model->arena, columns, sizeof(gs_scaling));
    return gs_arena_check(&model->arena, call);
}

void gs_glm_choose_centres(gs_glm *model) {
    gs_glm_design *design = &model->design;
    if (!gs_glm_is_single(design))
        return;
    design->offset_centre = model->summary.offset.mean;
    if (design->family->distribution->has_squared_error &&
        design->family->link == GS_LINK_IDENTITY) {
        design->y_centre = model->summary.mean_y;
        design->y_scale = model->summary.sd_y > 0 ? exp2(round(log2(model->summary.sd_y))) : 1;
    }
}

/* The standardized constant is the intercept plus the sum of centre * coefficient. */
gs_status gs_glm_map_to_standardized(gs_glm *model, gs_call *call) {
    const gs_glm_design *design = &model->design;
    size_t block_size = gs_glm_coef_block_size(model), count = design->predictors * block_size;
    gs_sparse *map = &model->to_standardized;
    *map = gs_sparse_alloc(&model->arena, count + design->aux_count,
                           gs_glm_standardized_size(design), 2 * count + design->aux_count);
    GS_TRY(gs_arena_check(&model->arena, call));
    for (size_t k = 0; k < design->predictors; k++) {
        size_t constant = k * (design->columns + 1), first = k * block_size + model->intercept;
        gs_sparse_add(map, constant, k * block_size, model->intercept);
        for (size_t j = 0; j < design->columns; j++)
            gs_sparse_add(map, constant, first + j, model->scaling[j].centre);
        for (size_t j = 0; j < design->columns; j++)
            gs_sparse_add(map, constant + 1 + j, first + j, model->scaling[j].scale);
    }
    for (size_t e = 0; e < design->aux_count; e++)
        gs_sparse_add(map, gs_glm_coefficient_count(design) + e, count + e, 1);
    return GS_OK;
}

/* `terms` receives the design's terms, or NULL if it has none. */
static gs_status lay_out_terms(gs_glm *model, const gs_terms_input *input, gs_terms **terms,
                               gs_call *call) {
    gs_glm_design *design = &model->design;
    design->terms = *terms = input->count ? gs_arena_alloc(&model->arena, 1, sizeof **terms) : NULL;
    GS_TRY(gs_arena_check(&model->arena, call));
    model->has_terms = *terms != NULL;
    if (*terms)
        GS_TRY(gs_terms_init(*terms, input, design->columns, &model->arena, call));
    if (gs_glm_dense_count(design) > GS_GLM_MAX_COLUMNS)
        return GS_FAIL(call, GS_ERROR_VALUE, "X has %zu %scolumns, and the limit is %d",
                       gs_glm_dense_count(design), *terms ? "dense " : "", GS_GLM_MAX_COLUMNS);
    return GS_OK;
}

static gs_status store_data(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    gs_glm_design *design = &model->design;
    gs_arena *arena = &model->arena;
    gs_terms *terms;
    GS_TRY(gs_glm_describe(model, input, call));
    GS_TRY(lay_out_terms(model, &input->terms, &terms, call));
    GS_TRY(gs_row_data_init(&model->row_data, design, input->row_data, input->x.row_numbers, arena,
                            call));
    GS_TRY(gs_summarise(&model->summary, design, &model->row_data, arena, call));
    if (!input->is_shard)
        GS_TRY(gs_require_rows(&model->summary, design, call));
    GS_TRY(gs_saturated_init(&model->saturated, design, &model->row_data, arena, call));
    gs_glm_choose_centres(model);
    gs_placement placement =
        input->placement ? *input->placement : (gs_placement){.memory = SIZE_MAX};
    gs_table x = input->x;
    x.row_flags = input->scales_by_all_rows ? NULL : model->row_data.row_flags;
    if (terms)
        GS_TRY(gs_terms_scale(terms, &input->terms, &x, model->scaling, arena, call));
    GS_TRY(gs_row_chunks_init(&model->chunks, design, &x, &input->terms, &model->row_data,
                              placement, model->scaling, arena, call));
    return gs_glm_map_to_standardized(model, call);
}

static gs_status make_subsample(gs_glm *model, gs_glm_input input, size_t tiles, gs_arena *scratch,
                                gs_call *call) {
    GS_TRY(gs_select_subsample(&input, &model->design, &model->row_data, tiles, scratch, call));
    input.x.drops_pages = model->chunks.file.drops_pages;
    model->subsample = gs_arena_alloc(&model->arena, 1, sizeof *model->subsample);
    GS_TRY(gs_arena_check(&model->arena, call));
    model->subsample_rows = input.x.rows;
    return store_data(model->subsample, &input, call);
}

gs_status gs_glm_init(gs_glm *model, const gs_glm_input *input, gs_call *call) {
    GS_TRY(store_data(model, input, call));
    model->subsample_rows = model->design.rows;
    size_t tiles = gs_subsample_tiles(&model->design, input);
    if (tiles == 0)
        return GS_OK;
    gs_arena scratch = {0};
    gs_status status = make_subsample(model, *input, tiles, &scratch, call);
    gs_arena_free(&scratch);
    return status;
}

void gs_glm_release(gs_glm *model) {
    if (model->subsample) {
        gs_row_chunks_release(&model->subsample->chunks);
        gs_arena_free(&model->subsample->arena);
    }
    for (size_t k = 0; model->shares_chunks && k < model->chunks.count; k++)
        gs_buffer_release(&model->chunks.designs[k].folds);
    if (!model->shares_chunks)
        gs_row_chunks_release(&model->chunks);
    gs_arena_free(&model->arena);
}

gs_status gs_glm_with_offset(const gs_glm *model, const gs_run *offset, gs_glm *copy,
                             gs_call *call) {
    *copy = *model;
    copy->arena = (gs_arena){0};
    if (!offset)
        return GS_OK;
    copy->has_other_offset = true;
    copy->subsample = NULL;
    copy->subsample_rows = model->design.rows;
    GS_TRY(gs_row_data_replace_offset(&copy->row_data, &copy->design, *offset, &copy->arena, call));
    GS_TRY(gs_summarise_offset(&copy->summary.offset, &copy->design, &copy->row_data, &copy->arena,
                               call));
    gs_glm_choose_centres(copy);
    return GS_OK;
}
