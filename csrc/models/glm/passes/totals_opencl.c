/* Minus half the deviance (the value) and its gradient, on an OpenCL device: choosing the kernel
 * and the size of its launch. */
#include <stdio.h>

#include "design/term_sums.h"
#include "models/glm/passes/launch.h"

enum {
    NARROW_COLUMNS = 48,
    NARROW_AUX = 12,
    /* The most entries of a row and of the gradient that one work-item holds. */
    NARROW_REGISTERS = 105,
    /* The size of glm_narrow's arguments other than the coefficients. */
    OTHER_ARGUMENT_BYTES = 128,
    LEVEL_ARGUMENT_BYTES = 128, /* and of those for levels */
    BATCH_CHAINS = 4,  /* parameter vectors that the other kernels evaluate from one read of X */
    ITEM_COLUMNS = 16, /* columns of a row that one of glm_tiled's work-items holds */
    /* Bytes of X and of the gradient that one of glm_broad's work-items holds. */
    BROAD_BYTES = 768,
    MIN_STEP_ROWS = 4,        /* fewer rows would waste most of each memory transaction */
    LONGEST_SINGLE_RUN = 256, /* rows summed in float32 before the sum moves to a wider type */
    LONG_STEPS = 16, /* with this many steps, a work-group's final reduction costs little */
};

/* The number of segments to cut the rows into. A work-group takes `step_rows` rows at a time, and
 * each of its work-items takes `item_rows`. If there are enough rows, the number is a multiple of
 * `full_wave`, the number that fills the device. */
static size_t count_segments(const gs_glm_design *design, size_t step_rows, size_t item_rows,
                             size_t full_wave) {
    size_t steps = gs_divide_up(design->rows, step_rows),
           max_count = LONGEST_SINGLE_RUN / item_rows;
    size_t waves = gs_glm_is_single(design) ? gs_divide_up(steps, full_wave * max_count) : 1;
    return gs_min(waves * full_wave, steps);
}

/* The number of parameter vectors that fit in glm_narrow's argument. */
static size_t narrow_capacity(const gs_glm_design *design) {
    size_t available = gs_cl_argument_bytes(design->device) - OTHER_ARGUMENT_BYTES -
                       (design->levels ? LEVEL_ARGUMENT_BYTES : 0);
    return gs_min(available / gs_glm_vector_bytes(design), GS_TILE_SUBGROUPS);
}

/* Each launch takes as many vectors as fit. They share the partial totals, so the host waits only
 * once. */
static gs_status narrow_totals(const gs_glm_design *design, size_t count, const char *vectors,
                               const gs_buffer *scores, double *sums, gs_call *call) {
    size_t capacity = narrow_capacity(design), bytes = gs_glm_vector_bytes(design);
    size_t subgroups_per_tile = gs_next_power_of_two(gs_min(count, capacity));
    char options[96];
    snprintf(options, sizeof options, "-DGS_COLUMNS=%zu -DGS_PREDICTORS=%zu -DGS_CHAINS=%zu",
             design->columns, design->predictors, capacity);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_family_kernel(design, "glm_narrow", options, &kernel, call));
    /* Each work-group ends with a reduction, so short work should use few of them. Long work uses
     * twelve for each compute unit. That is a whole number of waves whether a unit runs one, two,
     * three, four or six at once. */
    size_t step_rows = GS_GROUP_SIZE / subgroups_per_tile, units = design->device->compute_units;
    bool is_long = design->rows / step_rows >= 12 * units * LONG_STEPS;
    size_t segments = count_segments(design, step_rows, 1, (is_long ? 12 : 2) * units);
    size_t sum_count = count * gs_glm_total_count(design);
    gs_buffer partials;
    GS_TRY(gs_glm_allocate_partials(design, segments, sum_count, &partials, call));
    gs_status status = GS_OK;
    for (size_t first = 0; status == GS_OK && first < count; first += capacity) {
        size_t chains = gs_min(capacity, count - first);
        const gs_cl_argument arguments[] = {GS_GLM_DATA_ARGUMENTS(design),
                                            GS_CL_BUFFER(&partials),
                                            GS_CL_UINT(first),
                                            GS_CL_UINT(chains),
                                            GS_CL_UINT(count),
                                            GS_CL_UINT(gs_next_power_of_two(chains)),
                                            {capacity * bytes, vectors + first * bytes}};
        status = gs_glm_launch(design, kernel, segments, arguments, GS_COUNT(arguments), scores,
                               first * design->predictors, call);
    }
    return gs_glm_collect(status, &partials, sum_count, sums, call);
}

/* The most rows that glm_tiled can hold at once, or 0 if the design is too wide for it. With one
 * coefficient block there are registers for twice as many columns, which pays when the steps are
 * short. A narrow model with a predictor for each class takes more than one tile at a time, so that
 * every work-item has a row to finish (kernels/glm/batch.h). */
static size_t tiled_step_rows(const gs_glm_design *design, size_t block_count) {
    /* A slice is a set of work-items with one for each row of a step. Each coefficient block needs
     * one, and there must be at least two because finish_rows adds them in pairs. */
    size_t slices = gs_next_power_of_two(gs_max(block_count, 2));
    size_t max_count = design->family->row_function ? GS_TILE_ROWS : GS_GROUP_SIZE / slices;
    for (size_t rows = max_count; rows >= MIN_STEP_ROWS; rows /= 2) {
        size_t item_columns =
            block_count == 1 && rows / 2 <= MIN_STEP_ROWS ? 2 * ITEM_COLUMNS : ITEM_COLUMNS;
        if (design->columns <=
            GS_GROUP_SIZE / rows * (block_count > BATCH_CHAINS ? item_columns / 2 : item_columns))
            return rows;
    }
    return 0;
}

/* The most rows that glm_broad can hold at once, or 0 if the design is too wide for it. A step must
 * read at least 16 bytes of a column. Local memory has room for 64 bytes of a column, summed over
 * the coefficient blocks. */
static size_t broad_step_rows(const gs_glm_design *design, size_t block_count) {
    size_t size = gs_dtypes[design->compute].size;
    size_t item_columns = gs_divide_up(design->columns, GS_GROUP_SIZE);
    for (size_t rows = MIN_STEP_ROWS; rows * size >= 16; rows /= 2)
        if (block_count * rows * size <= 64 &&
            item_columns * (rows + block_count) * size <= BROAD_BYTES)
            return rows;
    return 0;
}

typedef struct {
    const char *kernel;
    size_t step_rows, item_rows;
    size_t columns;  /* the number that the kernel is built for, or 0 if it takes any */
    size_t resident; /* work-groups that a compute unit runs at once */
} kernel_plan;

static kernel_plan choose_kernel(const gs_glm_design *design, size_t chains, size_t block_count) {
    size_t tiled = tiled_step_rows(design, block_count),
           broad = broad_step_rows(design, block_count);
    size_t resident = chains == 1 ? 4 : 2;
    if (tiled)
        return (kernel_plan){"glm_tiled", tiled, 1, design->columns, resident};
    if (broad)
        return (kernel_plan){"glm_broad", broad, broad, design->columns, 2};
    return (kernel_plan){"glm_wide", GS_TILE_ROWS, 1, 0, resident};
}

static gs_status batch_totals(const gs_glm_design *design, size_t count, const void *vectors,
                              const gs_buffer *scores, double *sums, gs_call *call) {
    size_t chains = count == 1 || !design->family->row_function ? 1 : BATCH_CHAINS;
    size_t sets = gs_divide_up(count, chains), block_count = chains * design->predictors;
    kernel_plan plan = choose_kernel(design, chains, block_count);
    char options[96];
    snprintf(options, sizeof options, "-DGS_COEF_BLOCKS=%zu -DGS_STEP_ROWS=%zu -DGS_COLUMNS=%zu",
             block_count, plan.step_rows, plan.columns);
    const gs_cl_kernel *kernel;
    GS_TRY(gs_glm_find_family_kernel(design, plan.kernel, options, &kernel, call));

    size_t full_wave = gs_divide_up(plan.resident * design->device->compute_units, sets);
    size_t segments = count_segments(design, plan.step_rows, plan.item_rows, full_wave);
    size_t sum_count = count * gs_glm_total_count(design);
    gs_buffer partials, uploaded;
    GS_TRY(gs_glm_allocate_partials(design, segments, sum_count, &partials, call));
    gs_status status = gs_glm_upload(design, vectors, sets * chains * gs_glm_vector_bytes(design),
                                     &uploaded, call);
    const gs_cl_argument arguments[] = {GS_GLM_DATA_ARGUMENTS(design), GS_CL_BUFFER(&partials),
                                        GS_CL_UINT(count), GS_CL_BUFFER(&uploaded),
                                        GS_CL_UINT(design->columns)};
    if (status == GS_OK)
        status = gs_glm_launch(design, kernel, segments * sets, arguments, GS_COUNT(arguments),
                               scores, 0, call);
    gs_buffer_release(&uploaded);
    return gs_glm_collect(status, &partials, sum_count, sums, call);
}

static gs_status pass_over_rows(const gs_glm_design *design, size_t count, const void *vectors,
                                const gs_buffer *scores, double *sums, gs_call *call) {
    if (design->columns > NARROW_COLUMNS || design->aux_count > NARROW_AUX ||
        (design->predictors + 1) * (design->columns + 1) > NARROW_REGISTERS)
        return batch_totals(design, count, vectors, scores, sums, call);
    return narrow_totals(design, count, vectors, scores, sums, call);
}

gs_status gs_glm_opencl_totals(const gs_glm_design *design, size_t count, const void *vectors,
                               double *sums, gs_call *call) {
    const gs_level_arrays *levels = design->levels;
    if (!levels)
        return pass_over_rows(design, count, vectors, NULL, sums, call);
    gs_buffer scores;
    GS_TRY(gs_glm_allocate_rows(design, levels->blocks, &scores, call));
    gs_status status = pass_over_rows(design, count, vectors, &scores, sums, call);
    if (status == GS_OK)
        status = gs_sum_rows_by_level(design->stored_terms, &scores, levels->blocks, false,
                                      levels->gradients, call);
    gs_buffer_release(&scores);
    return status;
}
