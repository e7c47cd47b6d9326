/* Sums the meat M on the device. Then C = U L, where L L' is U' M U. */
#include "models/glm/absorb/sandwich.h"

#include <float.h>
#include <string.h>

#include "linalg/host/dense.h"

static gs_status sum_row_meat(gs_store *scratch, const gs_sorted_rows *rows, double *meat,
                              gs_call *call) {
    gs_gather_job job = {rows->scores, .scales = rows->scores, .target = {{0}, rows->x.rows, 1}};
    GS_TRY(gs_store_reals(scratch, rows->x.rows, &job.target.buffer, call));
    GS_TRY(gs_gather_rows(scratch, &job, call));
    job = (gs_gather_job){rows->frequencies, .target = job.target, .combination = GS_DIVIDE_ROWS};
    if (job.source.handle)
        GS_TRY(gs_gather_rows(scratch, &job, call));
    return gs_row_gram(scratch, &rows->x, &job.target.buffer, meat, call);
}

/* `indices` is empty if each segment's entries are its rows. */
static gs_status sum_segment_meat(gs_store *scratch, const gs_sorted_rows *rows,
                                  const gs_segments *segments, gs_buffer indices, double *meat,
                                  gs_call *call) {
    gs_segment_job job = {scratch->dtype, rows->x.width, rows->x.buffer, indices,
                          .factors = rows->scores};
    if (indices.handle) {
        GS_TRY(gs_store_reals(scratch, rows->x.rows, &job.factors, call));
        gs_gather_job scores = {rows->scores, .indices = indices,
                                .target = {job.factors, rows->x.rows, 1}};
        GS_TRY(gs_gather_rows(scratch, &scores, call));
    }
    gs_gather_job sums = {.has_totals = true, .target = {{0}, segments->count, rows->x.width}};
    GS_TRY(gs_store_reals(scratch, segments->count * rows->x.width, &sums.target.buffer, call));
    gs_status status = gs_sum_segments(segments, &job, &sums.source, call);
    if (status == GS_OK)
        status = gs_gather_rows(scratch, &sums, call);
    gs_buffer_release(&sums.source);
    GS_TRY(status);
    return gs_row_gram(scratch, &sums.target, &(gs_buffer){0}, meat, call);
}

static gs_status sum_cluster_meat(gs_store *scratch, const gs_sorted_rows *rows,
                                  const gs_crossed_factor *clusters, double *meat, gs_call *call) {
    const gs_crossing *crossing = &rows->crossing;
    if (clusters == &crossing->factors[crossing->major])
        return sum_segment_meat(scratch, rows, &crossing->major_segments, (gs_buffer){0}, meat,
                                call);
    gs_segments segments = {0};
    gs_buffer indices;
    gs_status status =
        gs_group_rows(rows, clusters->codes, clusters->levels, scratch, &segments, &indices, call);
    if (status == GS_OK)
        status = sum_segment_meat(scratch, rows, &segments, indices, meat, call);
    gs_segments_release(&segments);
    return status;
}

static gs_status find_sandwich(gs_store *scratch, const gs_absorbed_scores *scores,
                               const gs_crossed_factor *clusters, double *root, gs_call *call) {
    const gs_sorted_rows *rows = &scores->rows;
    size_t width = rows->x.width, size = scores->size;
    double *meat = gs_arena_doubles(&scratch->arena, width * width);
    double *columns = gs_arena_doubles(&scratch->arena, width * width);
    double *product = gs_arena_doubles(&scratch->arena, size * width);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    memset(root, 0, size * size * sizeof *root);
    if (width == 0)
        return GS_OK;
    GS_TRY(clusters ? sum_cluster_meat(scratch, rows, clusters, meat, call)
                    : sum_row_meat(scratch, rows, meat, call));
    memcpy(columns, scores->root, width * width * sizeof *columns);
    gs_transpose(columns, width);
    GS_TRY(gs_multiply_transposed(product, columns, width, meat, width, call));
    GS_TRY(gs_multiply_transposed(meat, product, width, columns, width, call));
    GS_TRY(gs_cholesky(meat, width, 16 * DBL_EPSILON, call));
    gs_transpose(meat, width);
    GS_TRY(gs_multiply_transposed(product, scores->user_root, size, meat, width, call));
    for (size_t i = 0; i < size; i++)
        memcpy(root + i * size, product + i * width, width * sizeof *root);
    return GS_OK;
}

static gs_status check_and_find(gs_store *scratch, const gs_absorbed_scores *scores,
                                const gs_coded *clusters, double *root, gs_call *call) {
    if (!clusters)
        return find_sandwich(scratch, scores, NULL, root, call);
    gs_crossed_factor factor = {.levels = clusters->levels};
    GS_TRY(gs_upload_codes(scratch, *clusters, scores->rows.crossing.all_rows, NULL, &factor.codes,
                           call));
    return find_sandwich(scratch, scores, &factor, root, call);
}

gs_status gs_absorbed_sandwich(const gs_absorbed_scores *scores, const gs_coded *clusters,
                               double *root, gs_call *call) {
    GS_RETURN_WITH_SCRATCH(scores->rows.store.device, check_and_find, scores, clusters, root, call);
}

gs_status gs_absorbed_factor_sandwich(const gs_absorbed_scores *scores, size_t factor, double *root,
                                      gs_call *call) {
    GS_RETURN_WITH_SCRATCH(scores->rows.store.device, find_sandwich, scores,
                           &scores->rows.crossing.factors[factor], root, call);
}
