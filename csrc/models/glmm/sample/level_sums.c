/* Lists each term's summands, and sorts them by level into the product. */
#include "models/glmm/sample/level_sums.h"

#include "backend/cpu/sort.h"

/* Consecutive rows of the table, each of which adds to one level. Scores are in the order of the
 * slots, and their codes in that of the rows. */
typedef struct {
    const uint32_t *codes;
    size_t count, first_row;
    bool are_scores;
} summands;

size_t gs_max_partials(const gs_sampled_rows *rows, size_t levels, size_t columns, bool has_runs) {
    const gs_rows_job *job = &rows->job;
    if (rows->store.device->opencl)
        return has_runs ? levels + job->strands : 0;
    return columns * gs_min(job->rows, levels * job->sums.terms);
}

/* The next two take the term's partial sums from `found->first_row` on. `codes` has room for those.
 */
static gs_status list_runs(gs_sampled_rows *rows, const gs_level_term *term, uint32_t *codes,
                           summands *found, gs_store *scratch, gs_call *call) {
    const gs_rows_job *job = &rows->job;
    uint32_t *first_runs = gs_arena_alloc(&scratch->arena, job->strands, sizeof *first_runs);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    for (size_t strand = 0, row = 0; row < job->rows; strand++) {
        first_runs[strand] = (uint32_t)(found->first_row + found->count);
        for (size_t first = row; row < gs_min(first + job->strand_rows, job->rows); row++)
            if (row == first || term->codes[row] != term->codes[row - 1])
                codes[found->count++] = term->codes[row];
    }
    return gs_share_indices(&rows->store, first_runs, job->strands, &rows->first_runs, call);
}

static gs_status list_tallies(gs_sampled_rows *rows, const gs_level_term *term, uint32_t *codes,
                              summands *found, gs_store *scratch, gs_call *call) {
    const gs_rows_job *job = &rows->job;
    uint32_t *latest = gs_arena_alloc(&scratch->arena, term->levels, sizeof *latest),
             *tallies = rows->tallies + term->gather * job->slots,
             *starts = rows->tally_starts + term->gather * (job->sums.terms + 1);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    bool is_sorted = true;
    starts[0] = (uint32_t)found->first_row;
    for (uint32_t task = 0; task < job->sums.terms; task++) {
        for (size_t i = gs_first_slot(job, task); i < gs_first_slot(job, task + 1); i++) {
            uint32_t code = term->codes[gs_row_of_slot(job, i)];
            if (latest[code] < starts[task]) {
                latest[code] = (uint32_t)(found->first_row + found->count);
                codes[found->count++] = code;
            }
            tallies[i] = latest[code];
            is_sorted &= tallies[i] + 1 == found->first_row + found->count;
        }
        starts[task + 1] = (uint32_t)(found->first_row + found->count);
    }
    rows->is_sorted[term->gather] = is_sorted;
    return gs_poll(call);
}

static gs_status list_summands(gs_sampled_rows *rows, const gs_level_term *term, size_t *next_row,
                               summands *found, gs_store *scratch, gs_call *call) {
    size_t room = term->gathered_row ? gs_max_partials(rows, term->levels, 1, term->has_runs) : 0;
    if (room == 0) {
        rows->job.needs_scores |= term->summed_row == rows->job.score_row;
        *found = (summands){term->codes, rows->job.rows, term->summed_row, true};
        return GS_OK;
    }
    uint32_t *codes;
    GS_TRY(gs_store_array(scratch, room, sizeof *codes, (void *)&codes, call));
    *found = (summands){codes, .first_row = *next_row};
    GS_TRY((term->has_runs ? list_runs : list_tallies)(rows, term, codes, found, scratch, call));
    *next_row += found->count;
    return GS_OK;
}

/* Writes a term's entries from `first` on, and its levels' starts. */
static gs_status write_entries(gs_sampled_rows *rows, const gs_level_term *term, summands found,
                               size_t first, uint32_t *starts, gs_call *call) {
    const gs_rows_job *job = &rows->job;
    gs_lane_product *product = &rows->sum_by_level;
    uint32_t *order = product->indices + first;
    GS_TRY(gs_sort_by_level((const int32_t *)found.codes, found.count, term->levels, starts, order,
                            call));
    for (size_t level = 0; level <= term->levels; level++)
        starts[level] += (uint32_t)first;
    for (size_t k = 0; first >= product->job.first_factor && k < found.count; k++)
        product->factors[first - product->job.first_factor + k] =
            found.are_scores && term->values ? term->values[order[k] * term->step] : 1;
    for (size_t k = 0; k < found.count; k++)
        order[k] = (uint32_t)found.first_row +
                   (found.are_scores ? gs_slot_of_row(job, order[k]) : order[k]);
    return GS_OK;
}

static gs_status allocate_tallies(gs_sampled_rows *rows, gs_call *call) {
    const gs_rows_job *job = &rows->job;
    GS_TRY(
        gs_store_array(&rows->store, job->gathers, sizeof(bool), (void *)&rows->is_sorted, call));
    GS_TRY(gs_store_array(&rows->store, (size_t)job->gathers * job->slots, sizeof(uint32_t),
                          (void *)&rows->tallies, call));
    return gs_store_array(&rows->store, (size_t)job->gathers * (job->sums.terms + 1),
                          sizeof(uint32_t), (void *)&rows->tally_starts, call);
}

gs_status gs_plan_level_sums(gs_sampled_rows *rows, const gs_level_term *terms, size_t count,
                             size_t first_row, gs_store *scratch, gs_call *call) {
    summands *found = gs_arena_alloc(&scratch->arena, count, sizeof *found);
    GS_TRY(gs_arena_check(&scratch->arena, call));
    if (!rows->store.device->opencl)
        GS_TRY(allocate_tallies(rows, call));
    gs_product_shape shape = {.first_row = first_row};
    bool has_factors = false;
    for (size_t k = 0, next_row = rows->partial_row; k < count; k++) {
        GS_TRY(list_summands(rows, &terms[k], &next_row, &found[k], scratch, call));
        has_factors |= found[k].are_scores && terms[k].values;
        shape.count += terms[k].levels;
        shape.entries += found[k].count;
        shape.first_factor = has_factors ? shape.first_factor : shape.entries;
    }
    GS_TRY(gs_begin_product(&rows->sum_by_level, rows->lanes, shape, call));
    uint32_t *starts = rows->sum_by_level.starts;
    for (size_t k = 0, first = 0; k < count; starts += terms[k].levels, first += found[k++].count)
        GS_TRY(write_entries(rows, &terms[k], found[k], first, starts, call));
    return gs_finish_product(&rows->sum_by_level, call);
}
