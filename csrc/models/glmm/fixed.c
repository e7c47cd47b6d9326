/* Copies the dense coordinates' columns and the large factors' codes into the sorted order. */
#include "models/glmm/fixed.h"

#include <math.h>
#include <string.h>

#include "design/levels/indices.h"
#include "design/unpack.h"
#include "linalg/host/dense.h"
#include "models/glm/passes/passes.h"
#include "models/glm/visit.h"

enum {
    MAX_DENSE_TERM = 4, /* so few columns take less room than a factor's indices would */
    COLUMN_BATCH = 16,
    MAX_ROUNDS = 5,
};

/* A column is replaced by its residual if less than this share of its square is left. A sparse one
 * then becomes dense, which is costly. */
static const double min_dense_share = 1e-4, min_sparse_share = 1e-8;

typedef struct {
    const gs_fixed *fixed;
    const double *blocks; /* a coefficient block for each column of the target */
    gs_row_matrix target;
} product_job;

static gs_status scatter_products(gs_store *scratch, const product_job *job,
                                  const gs_glm_design *design, size_t first_row, gs_call *call) {
    size_t width = job->target.width;
    uint32_t *columns = gs_arena_alloc(&scratch->arena, width, sizeof *columns);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (size_t j = 0; j < width; j++)
        columns[j] = (uint32_t)j;
    for (size_t first = 0; first < width; first += COLUMN_BATCH) {
        size_t count = gs_min(COLUMN_BATCH, width - first);
        gs_scatter_job scatter = {{GS_FLOAT64, count, .tiles = design->tiles},
                                  first_row,
                                  design->rows,
                                  job->fixed->z->positions,
                                  .target = job->target};
        if (first > 0)
            GS_TRY(gs_share_indices(scratch, columns + first, count, &scatter.columns, call));
        gs_status status =
            gs_glm_device_products(design, count, job->blocks + first * (design->columns + 1),
                                   false, &scatter.source.buffer, call);
        if (status == GS_OK)
            status = gs_scatter_tiles(scratch, &scatter, call);
        gs_buffer_release(&scatter.source.buffer);
        GS_TRY(status);
    }
    return GS_OK;
}

static gs_status visit_products(void *job, const gs_glm *chunk, size_t first, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(chunk->design.device, scatter_products, job, &chunk->design, first,
                           call);
}

/* With cutpoints, those take the constant, as they do in optimizer coordinates. */
static gs_status store_start(gs_store *scratch, gs_fixed *f, const double *start, gs_call *call) {
    const gs_glm *model = f->model;
    gs_sparse_apply(&model->to_standardized, start, f->standardized);
    size_t cutpoints = gs_glm_cutpoint_count(&model->design);
    for (size_t c = 0; c < cutpoints; c++)
        f->standardized[gs_glm_coefficient_count(&model->design) + c] -= f->standardized[0];
    if (cutpoints)
        f->standardized[0] = 0;
    GS_TRY(gs_store_reals(&f->store, f->z->rows, &f->start, call));
    gs_gather_job offset = {.target = {f->start, f->z->rows, 1}, GS_ADD_ROWS};
    GS_TRY(gs_glm_visit(model, visit_products, &(product_job){f, f->standardized, offset.target},
                        call));
    if (!model->row_data.total_offset)
        return GS_OK;
    GS_TRY(
        gs_sort_row_values(f->z, scratch, model->row_data.total_offset, 1, &offset.source, call));
    return gs_gather_rows(scratch, &offset, call);
}

static gs_status store_factor(gs_fixed *f, const gs_term *term, const gs_term_arrays *arrays,
                              gs_call *call) {
    const gs_grouping *z = f->z;
    gs_fixed_factor *own = &f->factors[f->factor_count++];
    *own =
        (gs_fixed_factor){term, .factor = {term->level_count, .values = {.step = 1, .count = 1}}};
    GS_TRY(gs_sort_factor(z, &f->store, (gs_coded){arrays->levels, term->level_count},
                          f->model->row_data.row_flags, &own->factor.codes, call));
    const double *scales = f->model->design.terms->level_scales + term->first_level;
    for (size_t i = 0; term->has_values && i < z->all_rows; i++)
        arrays->values[i] /= arrays->levels[i] < 0 ? 1 : scales[arrays->levels[i]];
    if (term->has_values)
        GS_TRY(
            gs_sort_row_values(z, &f->store, arrays->values, 1, &own->factor.values.buffer, call));
    return gs_level_cells(&own->cells, &f->store, &own->factor, z->rows, call);
}

static bool is_large(const gs_terms *terms, const gs_term *term) {
    return term->column_count > MAX_DENSE_TERM && !gs_has_sparse_term(terms);
}

static gs_status store_factors(gs_store *scratch, gs_fixed *f, gs_call *call) {
    const gs_glm *model = f->model;
    const gs_terms *terms = model->design.terms;
    gs_term_arrays *arrays = gs_arena_alloc(&scratch->arena, terms->count, sizeof *arrays);
    f->factors = gs_arena_alloc(&f->store.arena, terms->count, sizeof *f->factors);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    GS_TRY(gs_arena_check(&f->store.arena, call));
    for (size_t t = 0; t < terms->count; t++) {
        GS_TRY(gs_store_array(scratch, f->z->all_rows, sizeof(int32_t), (void *)&arrays[t].levels,
                              call));
        if (terms->terms[t].has_values)
            GS_TRY(gs_store_doubles(scratch, f->z->all_rows, &arrays[t].values, call));
    }
    GS_TRY(gs_read_terms(model->chunks.terms, model->chunks.count, model->row_data.row_flags,
                         arrays, call));
    for (size_t t = 0; t < terms->count; t++)
        if (is_large(terms, &terms->terms[t]))
            GS_TRY(store_factor(f, &terms->terms[t], &arrays[t], call));
    return GS_OK;
}

/* A column with a centre is constant, and moves the standardized constant. */
static gs_status choose_sparse(gs_fixed *f, gs_arena *scratch, gs_call *call) {
    const gs_terms *terms = f->model->design.terms;
    size_t size = f->coordinates.size;
    bool *is_sparse = gs_arena_alloc(scratch, size, sizeof *is_sparse);
    GS_TRY(gs_arena_check(scratch, call));
    for (size_t column = 0; column < f->model->design.columns; column++)
        f->sparse_places[column] = GS_NO_INDEX;
    for (size_t t = 0; terms && t < terms->count; t++)
        for (size_t k = 0; is_large(terms, &terms->terms[t]) && k < terms->terms[t].column_count;
             k++) {
            size_t column = terms->terms[t].columns[k], position = gs_column_position(f, column);
            if (position == GS_NO_INDEX || f->model->scaling[column].centre != 0)
                continue;
            is_sparse[position] = true;
            f->sparse_places[column] = f->sparse;
            f->sparse_columns[f->sparse++] = column;
        }
    f->directions = gs_arena_doubles(&f->store.arena, (f->count - f->sparse) * size);
    GS_TRY(gs_arena_check(&f->store.arena, call));
    for (size_t position = 0; position < f->count; position++)
        if (!is_sparse[position])
            f->directions[f->dense++ * size + position] = 1;
    return GS_OK;
}

static gs_status store_fixed(gs_store *scratch, gs_fixed *f, const double *start, gs_call *call) {
    GS_TRY(choose_sparse(f, &scratch->arena, call));
    GS_TRY(store_start(scratch, f, start, call));
    return f->sparse ? store_factors(scratch, f, call) : GS_OK;
}

gs_status gs_fixed_init(gs_fixed *fixed, const gs_glm *model, const gs_grouping *z,
                        const double *start, gs_coordinate_options options, gs_call *call) {
    gs_fixed *f = fixed;
    *f = (gs_fixed){model, z, gs_store_on(z->store.device),
                    .dense_store = gs_store_on(z->store.device)};
    gs_arena *arena = &f->store.arena;
    f->sparse_columns = gs_arena_alloc(arena, model->design.columns, sizeof(size_t));
    f->sparse_places = gs_arena_alloc(arena, model->design.columns, sizeof(size_t));
    f->standardized = gs_arena_doubles(arena, gs_glm_standardized_size(&model->design));
    GS_TRY(gs_coordinates_init(&f->coordinates, model, options, arena, call));
    f->count = f->coordinates.block_size;
    GS_RETURN_WITH_SCRATCH(z->store.device, store_fixed, f, start, call);
}

void gs_fixed_release(gs_fixed *fixed) {
    for (size_t k = 0; k < fixed->factor_count; k++)
        gs_cells_release(&fixed->factors[k].cells);
    gs_store_release(&fixed->dense_store);
    gs_store_release(&fixed->store);
}

/* Adds a multiple of a change in working coordinates to one in optimizer coordinates. */
static void add_optimizer_change(const gs_fixed *f, double multiple, const double *change,
                                 double *sum) {
    size_t size = f->coordinates.size;
    for (size_t j = 0; j < f->sparse; j++)
        sum[gs_column_position(f, f->sparse_columns[j])] += multiple * change[j];
    for (size_t j = 0; j < f->dense; j++)
        gs_add_multiple(sum, multiple * change[f->sparse + j], f->directions + j * size, size);
}

void gs_fixed_to_user(const gs_fixed *fixed, const double *change, double *user, double *scratch) {
    for (size_t j = 0; j < fixed->coordinates.size; j++)
        scratch[j] = j < fixed->count ? 0 : change[j];
    add_optimizer_change(fixed, 1, change, scratch);
    gs_sparse_apply(&fixed->coordinates.to_user, scratch, user);
}

/* Both maps are triangular in some order, and that to optimizer coordinates has a unit diagonal. */
double gs_fixed_log_jacobian(const gs_fixed *fixed) {
    const gs_sparse *map = &fixed->coordinates.to_user;
    double sum = 0;
    for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++)
        sum += fixed->coordinates.position[e->output] == e->input ? log(fabs(e->factor)) : 0;
    return sum;
}

gs_status gs_store_dense_columns(gs_fixed *fixed, gs_call *call) {
    gs_fixed *f = fixed;
    const gs_glm_design *design = &f->model->design;
    size_t block_size = design->columns + 1;
    gs_store_release(&f->dense_store);
    f->x = (gs_row_matrix){.rows = f->z->rows, f->dense};
    /* Each vector's auxiliary parameters are overwritten by the next block. */
    double *blocks =
        gs_arena_doubles(&f->dense_store.arena, f->dense * block_size + design->aux_count);
    GS_TRY(gs_arena_check(&f->dense_store.arena, call));
    for (size_t j = 0; j < f->dense; j++)
        gs_sparse_apply(&f->coordinates.to_standardized, f->directions + j * f->coordinates.size,
                        blocks + j * block_size);
    GS_TRY(
        gs_store_reals(&f->dense_store, gs_size_product(f->x.rows, f->dense), &f->x.buffer, call));
    return f->dense ? gs_glm_visit(f->model, visit_products, &(product_job){f, blocks, f->x}, call)
                    : GS_OK;
}

/* Replaces each coordinate that `factor` dropped by its residual on those that it kept. The factor
 * is of `gram`, which is destroyed. */
static gs_status replace_dropped(gs_fixed *f, const double *factor, double *gram, gs_call *call) {
    size_t p = f->count, size = f->coordinates.size, kept = 0;
    for (size_t j = 0; j < f->sparse; j++)
        kept += !gs_is_dropped(factor, p, j);
    double *directions = gs_arena_doubles(&f->store.arena, (p - kept) * size), *next = directions;
    GS_TRY(gs_arena_check(&f->store.arena, call));
    for (size_t k = 0; k < p; k++) {
        size_t j = (k + f->sparse) % p; /* the new dense coordinates come last */
        double *change = gram + j * p;
        if (gs_is_dropped(factor, p, j))
            gs_cholesky_solve(factor, p, change);
        else if (j >= f->sparse)
            memset(change, 0, p * sizeof *change);
        else
            continue;
        change[j] = -1;
        add_optimizer_change(f, -1, change, next);
        next += size;
        GS_TRY(gs_poll(call));
    }
    for (size_t j = 0, place = 0; j < f->sparse; j++) {
        size_t column = f->sparse_columns[j];
        f->sparse_places[column] = gs_is_dropped(factor, p, j) ? GS_NO_INDEX : place;
        if (!gs_is_dropped(factor, p, j))
            f->sparse_columns[place++] = column;
    }
    f->sparse = kept;
    f->dense = p - kept;
    f->directions = directions;
    return GS_OK;
}

static gs_status condition(gs_store *scratch, gs_fixed *f, gs_buffer weights, double *gram,
                           gs_call *call) {
    size_t p = f->count;
    double *factor = gs_arena_doubles(&scratch->arena, p * p),
           *min_pivots = gs_arena_doubles(&scratch->arena, p);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (int round = 0; round < MAX_ROUNDS; round++) {
        GS_TRY(gs_store_dense_columns(f, call));
        GS_TRY(gs_fixed_gram(f, weights, gram, call));
        for (size_t j = 0; j < p; j++)
            min_pivots[j] = gram[j * p + j] * (j < f->sparse ? min_sparse_share : min_dense_share);
        GS_TRY(gs_cholesky_above(memcpy(factor, gram, p * p * sizeof *gram), p, min_pivots, call));
        size_t kept = 0;
        while (kept < p && !gs_is_dropped(factor, p, kept))
            kept++;
        if (kept == p)
            return GS_OK;
        GS_TRY(replace_dropped(f, factor, gram, call));
    }
    return GS_FAIL(call, GS_ERROR_LINALG, "the columns of the fixed effects are collinear");
}

gs_status gs_condition_fixed(gs_fixed *fixed, gs_buffer weights, double *gram, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(fixed->store.device, condition, fixed, weights, gram, call);
}

static gs_status add_factors(gs_store *scratch, const gs_fixed *f, const double *change,
                             gs_gather_job job, gs_call *call) {
    const gs_terms *terms = f->model->design.terms;
    double *block = gs_arena_doubles(&scratch->arena, terms->columns + 1);
    double *effects = gs_arena_doubles(&scratch->arena, terms->levels);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (size_t j = 0; j < f->sparse; j++)
        block[1 + f->sparse_columns[j]] = change[j];
    for (size_t level = 0; level < terms->levels; level++)
        effects[level] = gs_level_effect(terms, block, level);
    for (const gs_fixed_factor *own = f->factors; own < f->factors + f->factor_count; own++) {
        GS_TRY(gs_share_reals(scratch, effects + own->term->first_level, own->term->level_count,
                              &job.source, call));
        job.indices = own->factor.codes;
        job.scales = own->factor.values.buffer;
        GS_TRY(gs_gather_rows(scratch, &job, call));
    }
    return GS_OK;
}

gs_status gs_fixed_predictor(const gs_fixed *fixed, const double *change, gs_buffer predictor,
                             gs_call *call) {
    bool has_dense = change && fixed->dense;
    gs_gather_job job = {fixed->start, .target = {predictor, fixed->z->rows, 1},
                         has_dense ? GS_ADD_ROWS : GS_SET_ROWS};
    if (has_dense)
        GS_TRY(gs_row_dots(&fixed->store, &fixed->x, change + fixed->sparse, predictor, call));
    GS_TRY(gs_gather_rows(&fixed->store, &job, call));
    if (!change || !fixed->sparse)
        return GS_OK;
    job.combination = GS_ADD_ROWS;
    GS_RETURN_WITH_SCRATCH(fixed->store.device, add_factors, fixed, change, job, call);
}

/* Writes the sparse columns' products with S times `right`, in rows that are `step` apart. */
static gs_status project_sparse(gs_store *scratch, const gs_fixed *f, gs_buffer scales,
                                gs_row_columns right, double *sums, size_t step, gs_call *call) {
    const gs_terms *terms = f->model->design.terms;
    size_t width = right.count;
    double *by_level = gs_arena_doubles(&scratch->arena, terms->levels * width);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (const gs_fixed_factor *own = f->factors; own < f->factors + f->factor_count; own++)
        GS_TRY(gs_sum_cells(&own->cells, &(gs_cell_job){scales, own->factor.values, right},
                            by_level + own->term->first_level * width, call));
    for (size_t j = 0; j < f->sparse; j++)
        for (size_t k = 0; k < width; k++)
            sums[j * step + k] = gs_column_sum(terms, by_level + k, width, f->sparse_columns[j]);
    return GS_OK;
}

gs_status gs_project_fixed(const gs_fixed *fixed, gs_buffer v, double *sums, gs_call *call) {
    if (fixed->dense)
        GS_TRY(gs_sum_cells(&fixed->z->all_cell,
                            &(gs_cell_job){v, gs_ones, gs_dense_columns(fixed)},
                            sums + fixed->sparse, call));
    if (!fixed->sparse)
        return GS_OK;
    GS_RETURN_WITH_SCRATCH(fixed->store.device, project_sparse, fixed, v, gs_ones, sums, 1, call);
}

/* The sparse columns' block comes from the GLM's own pass, with the weights in its order. */
typedef struct {
    const gs_fixed *fixed;
    gs_buffer weights;
    double *all_columns, *gram;
} gram_job;

static gs_status add_chunk_gram(void *context, const gs_glm *chunk, size_t first, gs_call *call) {
    const gram_job *job = context;
    const gs_fixed *f = job->fixed;
    size_t dim = chunk->design.columns + 1;
    gs_buffer weights = {0};
    gs_status status = gs_glm_allocate_rows(&chunk->design, 1, &weights, call);
    if (status == GS_OK)
        status = gs_buffer_copy(&weights, &job->weights, first * sizeof(double), call);
    if (status == GS_OK)
        status = gs_glm_gram(&chunk->design, &weights, job->all_columns, dim, call);
    gs_buffer_release(&weights);
    GS_TRY(status);
    for (size_t i = 0; i < f->sparse; i++)
        for (size_t j = 0; j < f->sparse; j++)
            job->gram[i * f->count + j] +=
                job->all_columns[(1 + f->sparse_columns[i]) * dim + 1 + f->sparse_columns[j]];
    return GS_OK;
}

static gs_status add_sparse_gram(gs_store *scratch, const gs_fixed *f, gs_buffer weights,
                                 double *gram, gs_call *call) {
    size_t dim = f->model->design.columns + 1, rows = f->z->all_rows,
           padded = gs_round_up(rows, GS_TILE_ROWS);
    gram_job job = {f, .gram = gram};
    GS_TRY(gs_store_doubles(scratch, dim * dim, &job.all_columns, call));
    GS_TRY(gs_store_reals(scratch, padded, &job.weights, call));
    GS_TRY(gs_clear_reals(scratch, job.weights, rows, padded - rows, call));
    GS_TRY(gs_gather_rows(
        scratch,
        &(gs_gather_job){weights, .indices = f->z->positions, .target = {job.weights, rows, 1}},
        call));
    return gs_glm_visit(f->model, add_chunk_gram, &job, call);
}

static gs_status find_gram(gs_store *scratch, const gs_fixed *f, gs_buffer weights, double *gram,
                           gs_call *call) {
    size_t p = f->count, sparse = f->sparse;
    double *corner = gs_arena_doubles(&scratch->arena, f->dense * f->dense);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    memset(gram, 0, p * p * sizeof *gram);
    if (sparse)
        GS_TRY(add_sparse_gram(scratch, f, weights, gram, call));
    if (sparse && f->dense)
        GS_TRY(project_sparse(scratch, f, weights, gs_dense_columns(f), gram + sparse, p, call));
    if (f->dense)
        GS_TRY(gs_row_gram(scratch, &f->x, &weights, corner, call));
    for (size_t i = sparse; i < p; i++)
        for (size_t j = 0; j < p; j++)
            gram[i * p + j] =
                j < sparse ? gram[j * p + i] : corner[(i - sparse) * f->dense + j - sparse];
    return GS_OK;
}

gs_status gs_fixed_gram(const gs_fixed *fixed, gs_buffer weights, double *gram, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(fixed->store.device, find_gram, fixed, weights, gram, call);
}
