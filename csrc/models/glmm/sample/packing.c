/* Lists the factors' columns, and copies them and the other values into the order of the slots. */
#include "models/glmm/sample/packing.h"

#include <string.h>

#include "backend/cpu/ranges.h"
#include "backend/cpu/threads.h"
#include "design/levels/indices.h"
#include "models/glmm/sample/level_sums.h"

static gs_status fetch_reals(gs_packing *p, gs_buffer buffer, size_t count, double **values,
                             gs_call *call) {
    *values = buffer.handle;
    if (!buffer.handle || !buffer.device->opencl)
        return GS_OK;
    GS_TRY(gs_store_doubles(&p->store, count, values, call));
    return gs_download_reals(&p->store, &buffer, count, *values, call);
}

gs_status gs_packing_init(gs_packing *packing, const gs_glm *model, const gs_grouping_input *groups,
                          gs_coordinate_options options, gs_call *call) {
    gs_packing *p = packing;
    *p = (gs_packing){.store = gs_store_on(groups->device)};
    double *zeros = gs_arena_doubles(&p->store.arena, gs_glm_size(model));
    p->varying = gs_arena_alloc(&p->store.arena, gs_glm_size(model), sizeof *p->varying);
    GS_TRY(gs_arena_check(&p->store.arena, call));
    GS_TRY(gs_grouping_init(&p->z, groups, call));
    GS_TRY(gs_fixed_init(&p->fixed, model, &p->z, zeros, options, call));
    GS_TRY(gs_store_dense_columns(&p->fixed, call));
    return fetch_reals(p, p->fixed.x.buffer, p->z.rows * p->fixed.dense, &p->x, call);
}

void gs_packing_release(gs_packing *packing) {
    gs_fixed_release(&packing->fixed);
    gs_grouping_release(&packing->z);
    gs_store_release(&packing->store);
}

static bool is_constant(const gs_packing *p, size_t column) {
    size_t row = 1;
    while (row < p->z.rows && p->x[row * p->fixed.dense + column] == p->x[column])
        row++;
    return row == p->z.rows;
}

static size_t dense_position(const gs_fixed *f, size_t column) {
    size_t position = 0;
    while (f->directions[column * f->coordinates.size + position] == 0)
        position++;
    return position;
}

static void map_levels(gs_sparse *map, const gs_fixed *f, size_t output) {
    for (const gs_fixed_factor *own = f->factors; own < f->factors + f->factor_count; own++) {
        const gs_contrasts *c = &f->model->design.terms->by_level;
        for (size_t j = 0, level = own->term->first_level; j < own->factor.levels;
             j++, level++, output++)
            for (size_t k = c->starts[level]; k < c->starts[level + 1]; k++)
                if (f->sparse_places[c->indices[k]] != GS_NO_INDEX)
                    gs_sparse_add(map, output, gs_column_position(f, c->indices[k]), c->weights[k]);
    }
}

gs_status gs_plan_rows(gs_sampled_rows *rows, const gs_packing *packing, gs_device *device,
                       size_t *next_input, gs_call *call) {
    const gs_fixed *f = &packing->fixed;
    const gs_glm_design *design = &f->model->design;
    *rows = (gs_sampled_rows){f->model, .store = gs_store_on(device)};
    gs_sparse *map = &rows->to_inputs;
    size_t contrasts = f->factor_count ? design->terms->by_level.starts[design->terms->levels] : 0;
    *map = gs_sparse_alloc(&rows->store.arena, f->coordinates.size, 0, f->dense + contrasts);
    GS_TRY(gs_arena_check(&rows->store.arena, call));
    uint32_t columns = 0;
    for (size_t j = 0; j < f->dense; j++)
        if (is_constant(packing, j))
            gs_sparse_add(map, 0, dense_position(f, j), packing->x[j]);
        else
            packing->varying[columns++] = j;
    for (size_t j = 0; j < columns; j++)
        gs_sparse_add(map, 1 + j, dense_position(f, packing->varying[j]), 1);
    map_levels(map, f, 1 + columns);
    for (size_t k = 0; k < f->factor_count; k++)
        rows->levels += f->factors[k].factor.levels;
    map->outputs = 1 + columns + rows->levels;

    rows->job = (gs_rows_job){.rows = (uint32_t)packing->z.rows,

                              .columns = columns,
                              .has_cutpoints = gs_has_cutpoints(design->family),
                              .coefficient_row = (uint32_t)*next_input,
                              .parameter_row = (uint32_t)(*next_input + map->outputs)};
    *next_input += map->outputs + GS_CLASS_PARAMETERS * (gs_glm_cutpoint_count(design) + 1);
    rows->scratch =
        gs_arena_doubles(&rows->store.arena, map->outputs + gs_glm_standardized_size(design));
    if (!device->opencl)
        rows->running_sums =
            gs_arena_doubles(&rows->store.arena, gs_thread_count() * gs_running_count(&rows->job));
    return gs_arena_check(&rows->store.arena, call);
}

static bool has_runs(const gs_sampled_rows *rows, const gs_packing *p,
                     const gs_row_factor *factor) {
    return rows->store.device->opencl && factor == &p->z.groups->factor &&
           !factor->values.buffer.handle;
}

void gs_reserve_rows(gs_sampled_rows *rows, const gs_packing *packing, gs_lanes *lanes) {
    const gs_glm_design *design = &rows->model->design;
    gs_rows_job *job = &rows->job;
    size_t classes = gs_aux_classes(design);
    rows->lanes = lanes;
    job->width = (uint32_t)lanes->width;
    gs_add_rows(lanes, packing->z.effects);
    rows->level_sums = gs_add_sums(lanes, rows->levels + classes * (1 + job->has_cutpoints), 1);
    job->sums = gs_add_sums(lanes, GS_COLUMN_TOTALS + job->columns,
                            gs_divide_rows(lanes->store.device, job));
    job->score_row = gs_add_rows(lanes, job->slots);
    rows->partial_row = lanes->rows;
    for (const gs_group *g = packing->z.groups; g < packing->z.groups + packing->z.group_count; g++)
        gs_add_rows(lanes,
                    gs_max_partials(rows, g->levels, g->size, has_runs(rows, packing, &g->factor)));
    for (size_t k = 0; k < packing->fixed.factor_count; k++)
        gs_add_rows(lanes,
                    gs_max_partials(rows, packing->fixed.factors[k].factor.levels, 1, false));
    job->aux_row = classes ? gs_add_rows(lanes, job->slots) : 0;
}

typedef struct {
    gs_sampled_rows *rows;
    gs_packing *packing;
    gs_level_term *terms;
    size_t count;
} term_list;

static gs_status list_factor(term_list *list, const gs_row_factor *factor, const double *values,
                             size_t gathered_row, gs_call *call) {
    const uint32_t *codes;
    GS_TRY(gs_fetch_indices(&list->packing->store, &factor->codes, list->rows->job.rows, &codes,
                            call));
    for (size_t a = 0; a < factor->values.count; a++)
        list->terms[list->count++] =
            (gs_level_term){codes,
                            factor->levels,
                            factor->values.buffer.handle ? values + factor->values.first + a : NULL,
                            factor->values.step,
                            gathered_row + a * factor->levels,
                            .summed_row = list->rows->job.score_row,
                            has_runs(list->rows, list->packing, factor)};
    return GS_OK;
}

static gs_status list_factors(term_list *list, gs_call *call) {
    gs_packing *p = list->packing;
    double *values;
    GS_TRY(fetch_reals(p, p->z.values, p->z.rows * p->z.value_count, &values, call));
    for (size_t k = 0; k < p->z.group_count; k++) {
        const gs_effect_group *group = &p->effects->groups[p->effects->order[k]];
        const gs_group *sorted = p->z.groups;
        while (sorted->input != group->input)
            sorted++;
        GS_TRY(list_factor(list, &sorted->factor, values, p->effect_row + group->first, call));
    }
    size_t row = list->rows->job.coefficient_row + 1 + list->rows->job.columns;
    for (size_t k = 0; k < p->fixed.factor_count; k++) {
        const gs_row_factor *factor = &p->fixed.factors[k].factor;
        GS_TRY(fetch_reals(p, factor->values.buffer, p->z.rows, &values, call));
        GS_TRY(list_factor(list, factor, values, row, call));
        row += factor->levels;
    }
    return GS_OK;
}

static gs_status list_classes(term_list *list, const uint32_t *order, gs_call *call) {
    const gs_glm *model = list->rows->model;
    const gs_rows_job *job = &list->rows->job;
    uint32_t *codes;
    GS_TRY(gs_store_array(&list->packing->store, job->rows, sizeof *codes, (void *)&codes, call));
    for (size_t i = 0; i < job->rows; i++)
        codes[i] = job->has_cutpoints ? (uint32_t)model->row_data.values[GS_DATA_Y][order[i]] : 0;
    gs_level_term classes = {codes, gs_aux_classes(&model->design), .summed_row = job->aux_row};
    list->terms[list->count++] = classes;
    classes.summed_row = job->score_row;
    if (job->has_cutpoints)
        list->terms[list->count++] = classes;
    return GS_OK;
}

/* Fills a padded array by row, from `source[order[i] * step]`, or from a term's codes. */
typedef struct {
    const gs_rows_job *job;
    const double *source;
    size_t step;
    const uint32_t *order; /* or NULL */
    const gs_level_term *coded;
    void *target;
} row_copy;

static void copy_range(const void *context, size_t first, size_t end, void *result) {
    (void)result;
    const row_copy *c = context;
    for (size_t i = first; i < end; i++) {
        size_t row = gs_row_of_slot(c->job, i);
        if (c->coded)
            ((uint32_t *)c->target)[i] = (uint32_t)c->coded->gathered_row + c->coded->codes[row];
        else
            ((double *)c->target)[i] = c->source[(c->order ? c->order[row] : row) * c->step];
    }
}

static gs_status copy_rows(const gs_rows_job *job, row_copy copy, gs_call *call) {
    copy.job = job;
    return gs_scan_ranges(job->slots, copy_range, &copy, NULL, 0, call);
}

/* Host memory for `count` padded arrays by row. The CPU keeps it, and another device a copy. */
static gs_status new_arrays(const term_list *list, size_t count, size_t size, void *pointer,
                            gs_call *call) {
    gs_store *store = &list->rows->store;
    return gs_store_array(store->device->opencl ? &list->packing->store : store,
                          gs_size_product(count, list->rows->job.slots), size, pointer, call);
}

static gs_status store_gathers(const term_list *list, gs_call *call) {
    gs_sampled_rows *rows = list->rows;
    gs_rows_job *job = &rows->job;
    for (const gs_level_term *t = list->terms; t < list->terms + list->count; t++) {
        job->gathers += t->gathered_row > 0;
        job->plain += t->gathered_row > 0 && !t->values;
    }
    uint32_t *indices;
    double *values;
    size_t padded = job->slots, valued = job->gathers - job->plain,
           next[] = {has_runs(rows, list->packing, &list->packing->z.groups->factor), job->plain};
    GS_TRY(new_arrays(list, job->gathers, sizeof *indices, (void *)&indices, call));
    GS_TRY(new_arrays(list, valued, sizeof *values, (void *)&values, call));
    for (gs_level_term *t = list->terms; t < list->terms + job->gathers; t++) {
        size_t g = t->gather = t->has_runs ? 0 : next[t->values != NULL]++;
        GS_TRY(copy_rows(job, (row_copy){.coded = t, .target = indices + g * padded}, call));
        if (t->values)
            GS_TRY(copy_rows(job,
                             (row_copy){.source = t->values,
                                        .step = t->step,
                                        .target = values + (g - job->plain) * padded},
                             call));
    }
    GS_TRY(gs_share_indices(&rows->store, indices, job->gathers * padded, &rows->indices, call));
    return gs_share_reals(&rows->store, values, valued * padded, &rows->values, call);
}

typedef struct {
    const term_list *list;
    double *tiles;
} tiling;

static void tile_range(const void *context, size_t first, size_t end, void *result) {
    (void)result;
    const tiling *t = context;
    const gs_packing *p = t->list->packing;
    const gs_rows_job *job = &t->list->rows->job;
    for (size_t i = first; i < end; i++) {
        const double *row = p->x + gs_row_of_slot(job, i) * p->fixed.dense;
        for (size_t j = 0; j < job->columns; j++)
            t->tiles[gs_row_start(i, job->columns) + j * GS_TILE_ROWS] = row[p->varying[j]];
    }
}

static gs_status store_values(const term_list *list, const uint32_t *order, gs_call *call) {
    gs_sampled_rows *rows = list->rows;
    const gs_row_data *data = &rows->model->row_data;
    size_t padded = rows->job.slots;
    tiling x = {list, NULL};
    GS_TRY(new_arrays(list, rows->job.columns, sizeof(double), (void *)&x.tiles, call));
    GS_TRY(gs_scan_ranges(padded, tile_range, &x, NULL, 0, call));
    GS_TRY(gs_share_reals(&rows->store, x.tiles, rows->job.columns * padded, &rows->x, call));

    const double *sources[] = {data->values[GS_DATA_Y], data->values[GS_DATA_TRIALS],
                               data->scaled_weights, data->total_offset};
    gs_buffer *targets[] = {&rows->y, &rows->trials, &rows->weights, &rows->offset};
    for (size_t k = 0; k < GS_COUNT(sources); k++) {
        row_copy copy = {.source = sources[k], .step = 1, .order = order};
        if (!sources[k])
            continue;
        GS_TRY(new_arrays(list, 1, sizeof(double), (void *)&copy.target, call));
        GS_TRY(copy_rows(&rows->job, copy, call));
        GS_TRY(gs_share_reals(&rows->store, copy.target, padded, targets[k], call));
    }
    return gs_store_reals(&rows->store, padded, &rows->kept_weights, call);
}

gs_status gs_store_rows(gs_sampled_rows *rows, gs_packing *packing, gs_call *call) {
    gs_store *scratch = &packing->store;
    size_t max_terms =
        packing->z.value_count + packing->z.group_count + packing->fixed.factor_count + 2;
    term_list list = {rows, packing,
                      gs_arena_alloc(&scratch->arena, max_terms, sizeof(gs_level_term)), 0};
    GS_TRY(gs_arena_check(&scratch->arena, call));
    const uint32_t *order;
    GS_TRY(gs_fetch_indices(scratch, &packing->z.order, rows->job.rows, &order, call));
    GS_TRY(list_factors(&list, call));
    if (rows->job.aux_row)
        GS_TRY(list_classes(&list, order, call));
    GS_TRY(store_gathers(&list, call));
    GS_TRY(gs_plan_level_sums(rows, list.terms, list.count,
                              rows->level_sums.first_row - packing->z.effects, scratch, call));
    return store_values(&list, order, call);
}

void gs_release_rows(gs_sampled_rows *rows) {
    gs_release_product(&rows->sum_by_level);
    gs_store_release(&rows->store);
}
