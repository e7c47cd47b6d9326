/* The passes on an OpenCL device. Each has work-groups write partial totals, which a second kernel
 * adds in a fixed order. */
#include <stdio.h>

#include "backend/opencl/kernel.h"
#include "backend/opencl/totals.h"
#include "base/system.h"
#include "models/glm/forms.h"

enum {
    TEAMS = GS_GROUP_SIZE / GS_TILE_ROWS,
    NARROW_COLUMNS = 48,
    OTHER_ARGUMENT_BYTES = 128, /* glm_narrow's, besides the coefficients */
    BATCH_CHAINS = 4,           /* that glm_tiled and glm_wide serve from one read */
    OWNED = 16,                 /* columns of a row that one of glm_tiled's work-items holds */
    LEAST_STEP_ROWS = 4,        /* fewer would waste most of each memory sector */
    LONGEST_SINGLE_RUN = 256,   /* rows summed in float32 before a total takes over */
    LONG_STEPS = 16,            /* after which a group's closing reduction costs little */
    GRAM_SIDE = 16,             /* as in glm_gram */
};

/* The longest that the host waits for a slice of X'WX before it polls. */
static const double slice_seconds = 0.05;

#define DATA_ARGUMENTS(design)                                                                     \
    GS_CL_BUFFER(&(design)->x), GS_CL_BUFFER(&(design)->y), GS_CL_BUFFER(&(design)->offset),       \
        GS_CL_ULONG((design)->rows)

static gs_status find_kernel(const gs_glm_design *design, const char *name, const char *own_options,
                             const gs_cl_kernel **kernel, gs_call *call) {
    char options[256];
    snprintf(options, sizeof options, "-DGS_SINGLE=%d -DGS_HALF=%d -DGS_FAMILY_ROW=%s %s",
             gs_glm_is_single(design), design->storage == GS_FLOAT16, design->family->row_function,
             own_options);
    return gs_cl_find_kernel(design->device, name, options, kernel, call);
}

/* How many parts to cut the rows into, when a work-group takes `step_rows` at a time. It is a
 * multiple of `filling` where there are rows enough. */
static size_t count_parts(const gs_glm_design *design, size_t step_rows, size_t filling) {
    size_t steps = gs_divide_up(design->rows, step_rows);
    size_t waves = gs_glm_is_single(design) ? gs_divide_up(steps, filling * LONGEST_SINGLE_RUN) : 1;
    return gs_min(waves * filling, steps);
}

static gs_status allocate_partials(const gs_glm_design *design, size_t parts, size_t count,
                                   gs_buffer *partials, gs_call *call) {
    return gs_buffer_allocate(partials, design->device, parts * count * GS_TOTAL_BYTES, call);
}

/* Passes on the launch's status, adds the partials if it is good, and releases them. */
static gs_status collect(gs_status launched, gs_buffer *partials, size_t count, double *sums,
                         gs_call *call) {
    size_t parts = partials->bytes / GS_TOTAL_BYTES / count;
    gs_status status =
        launched == GS_OK ? gs_cl_sum_partials(partials, parts, count, sums, call) : launched;
    gs_buffer_release(partials);
    return status;
}

/* The vectors that fit in glm_narrow's argument. */
static size_t narrow_capacity(const gs_glm_design *design) {
    size_t room = gs_cl_argument_bytes(design->device) - OTHER_ARGUMENT_BYTES;
    return gs_min(room / gs_glm_vector_bytes(design), TEAMS);
}

static gs_status narrow_totals(const gs_glm_design *design, size_t count, const void *coefficients,
                               double *sums, gs_call *call) {
    size_t capacity = narrow_capacity(design), sharing = gs_next_power_of_two(count);
    char options[64];
    snprintf(options, sizeof options, "-DGS_COLUMNS=%zu -DGS_CHAINS=%zu", design->columns,
             capacity);
    const gs_cl_kernel *kernel;
    GS_TRY(find_kernel(design, "glm_narrow", options, &kernel, call));
    /* Each group ends in a reduction, so short work wants few. Long work wants twelve for each
     * compute unit, which is a whole number of waves whether one, two, three, four or six fit. */
    size_t step_rows = GS_GROUP_SIZE / sharing, units = design->device->compute_units;
    bool is_long = design->rows / step_rows >= 12 * units * LONG_STEPS;
    size_t parts = count_parts(design, step_rows, (is_long ? 12 : 2) * units);
    size_t sum_count = count * gs_glm_total_count(design);
    gs_buffer partials;
    GS_TRY(allocate_partials(design, parts, sum_count, &partials, call));
    const gs_cl_argument arguments[] = {DATA_ARGUMENTS(design),
                                        GS_CL_BUFFER(&partials),
                                        GS_CL_UINT(count),
                                        GS_CL_UINT(sharing),
                                        {capacity * gs_glm_vector_bytes(design), coefficients}};
    return collect(gs_cl_launch(kernel, parts, arguments, GS_COUNT(arguments), call), &partials,
                   sum_count, sums, call);
}

/* The caller releases `buffer`, whatever the status. */
static gs_status upload_coefficients(const gs_glm_design *design, size_t count,
                                     const void *coefficients, gs_buffer *buffer, gs_call *call) {
    GS_TRY(gs_buffer_allocate(buffer, design->device, count * gs_glm_vector_bytes(design), call));
    return gs_buffer_upload(buffer, coefficients, buffer->bytes, call);
}

/* The most rows that glm_tiled can hold at once, or 0 if the design is too wide for it. A single
 * chain leaves registers for twice the columns, which pays once the steps are short. */
static size_t tiled_step_rows(const gs_glm_design *design, size_t chains) {
    for (size_t rows = GS_TILE_ROWS; rows >= LEAST_STEP_ROWS; rows /= 2) {
        size_t owned = chains == 1 && rows / 2 <= LEAST_STEP_ROWS ? 2 * OWNED : OWNED;
        if (design->columns <= GS_GROUP_SIZE / rows * owned)
            return rows;
    }
    return 0;
}

static gs_status batch_totals(const gs_glm_design *design, size_t count, const void *coefficients,
                              double *sums, gs_call *call) {
    size_t chains = count == 1 ? 1 : BATCH_CHAINS, sets = gs_divide_up(count, chains);
    size_t step_rows = tiled_step_rows(design, chains);
    char options[96];
    int length = snprintf(options, sizeof options, "-DGS_CHAINS=%zu", chains);
    if (step_rows)
        snprintf(options + length, sizeof options - (size_t)length,
                 " -DGS_COLUMNS=%zu -DGS_STEP_ROWS=%zu", design->columns, step_rows);
    const gs_cl_kernel *kernel;
    GS_TRY(find_kernel(design, step_rows ? "glm_tiled" : "glm_wide", options, &kernel, call));

    size_t resident = (chains == 1 ? 4 : 2) * design->device->compute_units;
    size_t parts =
        count_parts(design, step_rows ? step_rows : GS_TILE_ROWS, gs_divide_up(resident, sets));
    size_t sum_count = count * gs_glm_total_count(design);
    gs_buffer partials, uploaded;
    GS_TRY(allocate_partials(design, parts, sum_count, &partials, call));
    gs_status status = upload_coefficients(design, sets * chains, coefficients, &uploaded, call);
    const gs_cl_argument arguments[] = {DATA_ARGUMENTS(design), GS_CL_BUFFER(&partials),
                                        GS_CL_UINT(count), GS_CL_BUFFER(&uploaded),
                                        GS_CL_UINT(design->columns)};
    if (status == GS_OK)
        status = gs_cl_launch(kernel, parts * sets, arguments, GS_COUNT(arguments), call);
    gs_buffer_release(&uploaded);
    return collect(status, &partials, sum_count, sums, call);
}

static gs_status totals(const gs_glm_design *design, size_t count, const void *coefficients,
                        double *sums, gs_call *call) {
    if (design->columns > NARROW_COLUMNS)
        return batch_totals(design, count, coefficients, sums, call);
    size_t capacity = narrow_capacity(design);
    for (size_t done = 0; done < count; done += capacity)
        GS_TRY(narrow_totals(design, gs_min(capacity, count - done),
                             (const char *)coefficients + done * gs_glm_vector_bytes(design),
                             sums + done * gs_glm_total_count(design), call));
    return GS_OK;
}

static gs_status rows(const gs_glm_design *design, const void *coefficients, bool wants_weight,
                      gs_buffer *result, gs_call *call) {
    const gs_cl_kernel *kernel;
    GS_TRY(find_kernel(design, "glm_rows", "", &kernel, call));
    gs_buffer uploaded;
    gs_status status = upload_coefficients(design, 1, coefficients, &uploaded, call);
    const gs_cl_argument arguments[] = {DATA_ARGUMENTS(design), GS_CL_UINT(design->columns),
                                        GS_CL_BUFFER(&uploaded), GS_CL_UINT(wants_weight),
                                        GS_CL_BUFFER(result)};
    if (status == GS_OK)
        status = gs_cl_launch(kernel, gs_divide_up(design->tiles, TEAMS), arguments,
                              GS_COUNT(arguments), call);
    gs_buffer_release(&uploaded);
    return status;
}

static size_t gram_side(const gs_glm_design *design) {
    const size_t small = (size_t)2 * GRAM_SIDE;
    return design->columns < small ? small : 2 * small;
}

/* Slices start small enough for a slow device, and grow while they stay quick. */
static gs_status launch_gram(const gs_glm_design *design, const gs_buffer *weights,
                             const gs_gram_blocks *blocks, size_t parts, gs_buffer *partials,
                             gs_call *call) {
    char options[32];
    snprintf(options, sizeof options, "-DGS_REACH=%zu", blocks->side / GRAM_SIDE);
    const gs_cl_kernel *kernel;
    GS_TRY(find_kernel(design, "glm_gram", options, &kernel, call));
    const size_t first_products = ((size_t)16 << 20) * design->device->compute_units;
    size_t round_products = partials->bytes / GS_TOTAL_BYTES * GS_TILE_ROWS;
    size_t slice = gs_divide_up(first_products, round_products) * parts;
    for (size_t first = 0, end; first < design->tiles; first = end) {
        end = gs_min(first + slice, design->tiles);
        const gs_cl_argument arguments[] = {GS_CL_BUFFER(&design->x),    GS_CL_BUFFER(weights),
                                            GS_CL_UINT(design->columns), GS_CL_UINT(blocks->count),
                                            GS_CL_ULONG(first),          GS_CL_ULONG(end),
                                            GS_CL_BUFFER(partials)};
        double started = gs_seconds();
        GS_TRY(gs_cl_launch(kernel, parts * blocks->count, arguments, GS_COUNT(arguments), call));
        if (end < design->tiles)
            GS_TRY(gs_device_synchronize(design->device, call));
        if (gs_seconds() - started < slice_seconds / 4)
            slice *= 4;
        GS_TRY(gs_poll(call));
    }
    return GS_OK;
}

static gs_status gram(const gs_glm_design *design, const gs_buffer *weights,
                      const gs_gram_blocks *blocks, gs_call *call) {
    size_t entries = blocks->count * blocks->side * blocks->side;
    size_t parts = gs_clamp(4 * design->device->compute_units / blocks->count, 1, design->tiles);
    gs_buffer partials;
    GS_TRY(allocate_partials(design, parts, entries, &partials, call));
    return collect(launch_gram(design, weights, blocks, parts, &partials, call), &partials, entries,
                   blocks->entries, call);
}

const gs_glm_forms gs_glm_opencl_forms = {totals, rows, gram_side, gram};
