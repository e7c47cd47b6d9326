/* Factors an information matrix by Cholesky's method, and improves the factor from the rows. */
#include "models/glm/factor.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/host/tsqr.h"
#include "models/glm/rows/curvature.h"

/* Up to this many columns are given a pass each, to bring errors of a few digits down to those that
 * gs_glm_trusts_cholesky allows. */
enum { MAX_OPTIONAL_PASSES = 32 };

gs_status gs_glm_form_information(const gs_information_matrix *h, gs_call *call) {
    GS_TRY(gs_glm_ask(h->model, &h->query, h->matrix, call));
    return gs_sparse_congruence(h->to_standardized, h->matrix, h->matrix, call);
}

bool gs_glm_avoids_qr(const gs_glm *model) {
    const double max_products = 0x1p27, n = (double)gs_glm_standardized_size(&model->design);
    return model->has_terms && fmax(model->summary.rows, n) * n * n > max_products;
}

gs_status gs_glm_r_factor(const gs_glm *model, const gs_query *query, double *r, gs_call *call) {
    gs_query stacked = *query;
    stacked.kind = gs_is_stacked(query) ? query->kind : GS_R_FACTOR;
    return gs_glm_ask(model, &stacked, r, call);
}

/* Below these limits, standard errors keep ten digits in float64 and three in float32. */
static double trusted_amplification(const gs_glm_design *design) {
    return gs_glm_is_single(design) ? 4e3 : 3e5;
}

bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification) {
    return amplification < trusted_amplification(design);
}

double gs_glm_max_amplification(const gs_glm_design *design) {
    return gs_glm_is_single(design) ? 8e3 : 1e10;
}

static double epsilon_of(const gs_glm_design *design) {
    return gs_glm_is_single(design) ? FLT_EPSILON : DBL_EPSILON;
}

typedef struct {
    gs_information_matrix h;
    gs_row_curvature weights;
    double *vectors; /* the query's, and then the one to multiply */
    double *product;
} row_source;

static gs_status multiply(void *context, const double *vector, double *product, gs_call *call) {
    row_source *s = context;
    const gs_glm_design *design = &s->h.model->design;
    const gs_sparse *map = s->h.to_standardized;
    size_t size = gs_glm_standardized_size(design), dim = gs_query_dim(design, &s->h.query);
    if (map)
        gs_sparse_apply(map, vector, s->vectors + size);
    else
        memcpy(s->vectors + size, vector, dim * sizeof *vector);
    GS_TRY(gs_glm_ask(s->h.model, &s->h.query, s->product, call));
    if (map)
        gs_sparse_apply_transposed(map, s->product, product);
    else
        memcpy(product, s->product, dim * sizeof *product);
    return GS_OK;
}

gs_status gs_glm_open_source(const gs_information_matrix *h, gs_gram_source *source,
                             gs_arena *arena, gs_call *call) {
    const gs_glm *model = h->model;
    size_t size = gs_glm_standardized_size(&model->design);
    row_source *s = gs_arena_alloc(arena, 1, sizeof *s);
    double *vectors = gs_arena_doubles(arena, 3 * size);
    GS_TRY(gs_arena_check(arena, call));
    *s = (row_source){.h = *h, .vectors = vectors, .product = vectors + 2 * size};
    if (h->query.count)
        memcpy(vectors, h->query.standardized, size * sizeof *vectors);
    s->h.query.kind = GS_CURVATURE_PRODUCT;
    s->h.query.count = 2;
    s->h.query.standardized = vectors;
    s->h.query.kept = model->chunks.count == 1 ? &s->weights : NULL;
    *source = (gs_gram_source){h->matrix, multiply, s, epsilon_of(&model->design), NULL};
    return GS_OK;
}

void gs_glm_close_source(const gs_gram_source *source) {
    gs_row_curvature_release(&((row_source *)source->context)->weights);
}

/* Drops the ill-conditioned columns, and restores each with one pass. */
static gs_status improve_by_products(const gs_information_matrix *h, gs_factorisation *f,
                                     gs_arena *arena, gs_call *call) {
    const gs_glm_design *design = &h->model->design;
    double limit = gs_glm_max_amplification(design);
    /* No query multiplies by this matrix. It is not inverted, so only rounding must be dropped. */
    if (h->query.information == GS_SCORE_PRODUCTS && gs_has_classes(design->family))
        return gs_factorise(f, h->matrix, (gs_pivot_rules){.tolerance = 4 * epsilon_of(design)},
                            call);
    size_t count = 0;
    for (size_t c = 0; c < f->root.split.dense_count; c++)
        count += !gs_glm_trusts_cholesky(design, f->amplifications[c]);
    if (count <= MAX_OPTIONAL_PASSES)
        limit = trusted_amplification(design);
    if (!(gs_amplification(f) <= limit))
        GS_TRY(gs_factorise(f, h->matrix, (gs_pivot_rules){.max_amplification = limit}, call));
    gs_gram_source source;
    GS_TRY(gs_glm_open_source(h, &source, arena, call));
    gs_status status = gs_complete(f, &source, NULL, arena, call);
    gs_glm_close_source(&source);
    return status;
}

static gs_status improve_by_qr(const gs_information_matrix *h, gs_factorisation *f, gs_arena *arena,
                               gs_call *call) {
    size_t n = gs_query_dim(&h->model->design, &h->query);
    double *r = gs_arena_doubles(arena, n * n);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_r_factor(h->model, &h->query, r, call));
    GS_TRY(gs_tsqr_factor(r, n, h->to_standardized, f->lower, call));
    return gs_adopt_lower(f, call);
}

gs_status gs_glm_improve_factor(const gs_information_matrix *h, gs_factorisation *f,
                                gs_call *call) {
    gs_arena arena = {0};
    gs_status status =
        (gs_glm_avoids_qr(h->model) ? improve_by_products : improve_by_qr)(h, f, &arena, call);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_glm_factor(const gs_information_matrix *h, gs_factorisation *f, gs_call *call) {
    GS_TRY(gs_glm_form_information(h, call));
    GS_TRY(gs_factorise(f, h->matrix, (gs_pivot_rules){0}, call));
    return gs_glm_trusts_cholesky(&h->model->design, gs_amplification(f))
               ? GS_OK
               : gs_glm_improve_factor(h, f, call);
}

/* Marks each parameter that moves only stored columns that are never negative. */
static void mark_non_negative(const gs_glm *model, const gs_sparse *map, bool *is_non_negative) {
    memset(is_non_negative, true, map->inputs);
    for (const gs_sparse_entry *e = map->entries; e < map->entries + map->count; e++) {
        const gs_scaling *column = e->output ? &model->scaling[e->output - 1] : NULL;
        is_non_negative[e->input] &= e->factor > 0 && (!column || column->min >= column->centre);
    }
}

/* Two non-negative columns of a diagonal block have no row in common. So the sum of their squared
 * products with a row is the square of the sum, and they can share one coefficient block. */
gs_status gs_glm_hat(const gs_glm *model, const gs_sparse *to_standardized, const gs_root *root,
                     double *coef_blocks, size_t *count, gs_call *call) {
    /* The map never writes the scalar auxiliary parameter, which follows the coefficients. */
    gs_sparse map = *to_standardized;
    map.outputs = model->design.columns + 1;
    const gs_row_split *split = &root->split;
    gs_arena arena = {0};
    double *column = gs_arena_doubles(&arena, 2 * split->size), *shared = column + split->size;
    bool *is_non_negative = gs_arena_alloc(&arena, split->size, sizeof(bool));
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        mark_non_negative(model, &map, is_non_negative);
    *count = 0;
    size_t c = 0;
    for (; status == GS_OK && c < split->size; c++) {
        if (c >= split->dense_count && is_non_negative[split->order[c]]) {
            shared[split->order[c]] = *gs_root_entry(root, c);
            continue;
        }
        gs_root_column(root, c, column);
        gs_sparse_apply(&map, column, coef_blocks + (*count)++ * map.outputs);
        status = gs_poll(call);
    }
    if (status == GS_OK && *count < split->size)
        gs_sparse_apply(&map, shared, coef_blocks + (*count)++ * map.outputs);
    gs_arena_free(&arena);
    return status;
}
