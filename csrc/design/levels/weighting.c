/* Every product is a sum over segments, on the device. */
#include "design/levels/weighting.h"

#include <string.h>

#include "backend/cpu/ranges.h"

static gs_status weigh_blocks(gs_weighting *w, gs_call *call) {
    const gs_crossing *c = w->crossing;
    for (size_t name = 0; name < GS_BLOCKS; name++) {
        const gs_level_block *block = &c->blocks[name];
        if (!block->rows.handle) {
            w->block_weights[name] = w->weights;
            continue;
        }
        if (!w->gathered[name].handle)
            GS_TRY(gs_store_reals(&w->store, block->entries, &w->gathered[name], call));
        w->block_weights[name] = w->gathered[name];
        gs_gather_job job = {w->weights, .indices = block->rows,
                             .target = {w->block_weights[name], block->entries, 1}};
        GS_TRY(gs_gather_rows(&w->store, &job, call));
    }
    gs_segment_job job = {c->store.dtype, 1, .source = w->weights};
    GS_TRY(gs_sum_segments_to_host(&c->major_segments, &job, w->diagonal, call));
    job.source = w->block_weights[GS_MINOR_BY_MAJOR];
    return c->minors ? gs_sum_segments_to_host(&c->blocks[GS_MINOR_BY_MAJOR].segments, &job,
                                               w->diagonal + c->major_levels, call)
                     : GS_OK;
}

/* A weight this small would overflow its inverse. */
static double min_weight(const gs_store *store) {
    return store->dtype == GS_FLOAT32 ? 1e-35 : 1e-300;
}

static void invert_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const gs_weighting *w = context;
    for (size_t level = first; level < end; level++) {
        if (!w->weights.handle)
            w->diagonal[level] = (double)gs_level_size(w->crossing, level);
        w->inverse_diagonal[level] =
            w->diagonal[level] > min_weight(&w->store) ? 1 / w->diagonal[level] : 0;
    }
}

gs_status gs_set_weights(gs_weighting *weighting, const gs_buffer *weights, gs_call *call) {
    gs_weighting *w = weighting;
    const gs_crossing *c = w->crossing;
    if (!w->diagonal) {
        w->store = gs_store_on(c->store.device);
        GS_TRY(gs_store_doubles(&w->store, 2 * c->levels, &w->diagonal, call));
        w->inverse_diagonal = w->diagonal + c->levels;
    }
    w->weights = *weights;
    memset(w->block_weights, 0, sizeof w->block_weights);
    if (weights->handle)
        GS_TRY(weigh_blocks(w, call));
    GS_TRY(gs_for_ranges(c->levels, 1, invert_range, w, call));
    gs_store_release(&w->scales_store);
    w->scales_store = gs_store_on(c->store.device);
    return gs_share_reals(&w->scales_store, w->inverse_diagonal, c->major_levels, &w->major_scales,
                          call);
}

static gs_segment_job block_job(const gs_weighting *w, gs_block_name name, size_t width,
                                gs_buffer source) {
    return (gs_segment_job){w->store.dtype, width, source, w->crossing->blocks[name].columns,
                            .factors = w->block_weights[name]};
}

gs_status gs_multiply_block(const gs_weighting *weighting, gs_block_name name, size_t width,
                            gs_buffer x, double *product, gs_call *call) {
    gs_segment_job job = block_job(weighting, name, width, x);
    return gs_sum_segments_to_host(&weighting->crossing->blocks[name].segments, &job, product,
                                   call);
}

/* Sums a job's segments by major level, and divides by D. `scaling` has the rest of that step. */
static gs_status find_major_means(const gs_weighting *w, const gs_segments *segments,
                                  gs_segment_job job, gs_gather_job scaling, gs_call *call) {
    GS_TRY(gs_sum_segments_into(segments, &job, scaling.source, call));
    scaling.has_totals = true;
    scaling.scales = w->major_scales;
    scaling.target.rows = w->crossing->major_levels;
    scaling.target.width = job.width;
    return gs_gather_rows(&w->store, &scaling, call);
}

gs_status gs_weighted_sums(const gs_weighting *weighting, const gs_row_matrix *x, gs_buffer totals,
                           gs_buffer table, double *minor_sums, gs_call *call) {
    const gs_weighting *w = weighting;
    const gs_level_block *block = &w->crossing->blocks[GS_MINOR_BY_MAJOR];
    gs_segment_job job = {w->store.dtype, x->width, x->buffer, .factors = w->weights};
    GS_TRY(find_major_means(w, &w->crossing->major_segments, job,
                            (gs_gather_job){totals, .target = {table}}, call));
    job.indices = block->rows;
    job.factors = w->block_weights[GS_MINOR_BY_MAJOR];
    return block->entries ? gs_sum_segments_to_host(&block->segments, &job, minor_sums, call)
                          : GS_OK;
}

static gs_status subtract_major_means(gs_store *scratch, const gs_weighting *w, size_t width,
                                      const double *x, gs_gather_job scaling, gs_call *call) {
    gs_buffer source;
    GS_TRY(gs_share_reals(scratch, x, w->crossing->minor_levels * width, &source, call));
    return find_major_means(w, &w->crossing->blocks[GS_MAJOR_BY_MINOR].segments,
                            block_job(w, GS_MAJOR_BY_MINOR, width, source), scaling, call);
}

gs_status gs_subtract_major_means(const gs_weighting *weighting, size_t width, const double *x,
                                  gs_buffer totals, gs_buffer table, gs_call *call) {
    gs_gather_job scaling = {totals, .target = {table}, .combination = GS_SUBTRACT_ROWS};
    GS_RETURN_WITH_SCRATCH(weighting->store.device, subtract_major_means, weighting, width, x,
                           scaling, call);
}

/* product = sign * product + diagonal * x + others, where `others` may be NULL. */
typedef struct {
    size_t width;
    double sign;
    const double *diagonal, *x, *others;
    double *product;
} assembly;

static void assemble_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const assembly a = *(const assembly *)context;
    for (size_t level = first; level < end; level++)
        for (size_t at = level * a.width; at < (level + 1) * a.width; at++)
            a.product[at] = a.sign * a.product[at] + a.diagonal[level] * a.x[at] +
                            (a.others ? a.others[at] : 0);
}

/* Sets `product` to M x + sign * product. `source` is x on the device. */
static gs_status add_minor_product(gs_store *scratch, const gs_weighting *w, assembly a,
                                   gs_buffer source, gs_call *call) {
    const gs_crossing *c = w->crossing;
    double *others = NULL;
    if (c->minors > 1) {
        GS_TRY(gs_store_doubles(scratch, c->minor_levels * a.width, &others, call));
        GS_TRY(gs_multiply_block(w, GS_MINOR_BY_MINOR, a.width, source, others, call));
    }
    a.others = others;
    a.diagonal = w->diagonal + c->major_levels;
    return gs_for_ranges(c->minor_levels, a.width, assemble_range, &a, call);
}

static gs_status multiply_schur(gs_store *scratch, const gs_weighting *w, size_t width,
                                const double *x, gs_buffer totals, double *product, gs_call *call) {
    const gs_crossing *c = w->crossing;
    gs_buffer source, means = totals; /* in float64 they are scaled in place */
    GS_TRY(gs_share_reals(scratch, x, w->crossing->minor_levels * width, &source, call));
    if (scratch->dtype != GS_FLOAT64)
        GS_TRY(gs_store_reals(scratch, c->major_levels * width, &means, call));
    GS_TRY(find_major_means(w, &c->blocks[GS_MAJOR_BY_MINOR].segments,
                            block_job(w, GS_MAJOR_BY_MINOR, width, source),
                            (gs_gather_job){totals, .target = {means}}, call));
    GS_TRY(gs_multiply_block(w, GS_MINOR_BY_MAJOR, width, means, product, call));
    return add_minor_product(scratch, w, (assembly){width, -1, .x = x, .product = product}, source,
                             call);
}

gs_status gs_multiply_schur(const gs_weighting *weighting, size_t width, const double *x,
                            gs_buffer totals, double *product, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(weighting->store.device, multiply_schur, weighting, width, x, totals,
                           product, call);
}

static gs_status multiply_levels(gs_store *scratch, const gs_weighting *w, const double *x,
                                 double *product, gs_call *call) {
    const gs_crossing *c = w->crossing;
    assembly minor = {1, 1, .x = x + c->major_levels, .product = product + c->major_levels};
    if (c->minors) {
        gs_buffer major, source;
        GS_TRY(gs_share_reals(scratch, x, c->major_levels, &major, call));
        GS_TRY(gs_share_reals(scratch, minor.x, c->minor_levels, &source, call));
        GS_TRY(gs_multiply_block(w, GS_MAJOR_BY_MINOR, 1, source, product, call));
        GS_TRY(gs_multiply_block(w, GS_MINOR_BY_MAJOR, 1, major, minor.product, call));
        GS_TRY(add_minor_product(scratch, w, minor, source, call));
    } else {
        memset(product, 0, c->major_levels * sizeof *product);
    }
    return gs_for_ranges(c->major_levels, 1, assemble_range,
                         &(assembly){1, 1, w->diagonal, x, NULL, product}, call);
}

gs_status gs_multiply_levels(const gs_weighting *weighting, const double *x, double *product,
                             gs_call *call) {
    GS_RETURN_WITH_SCRATCH(weighting->store.device, multiply_levels, weighting, x, product, call);
}
