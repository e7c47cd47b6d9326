/* Each operation runs over ranges of levels or of tiles. Groups of one column, by far the most
 * common, have loops of their own. */
#include "design/groups/tiles.h"

#include <string.h>

#include "backend/cpu/ranges.h"
#include "linalg/host/dense.h"

typedef struct {
    const gs_group *group;
    const gs_tile_list *list;
    size_t width;
    bool is_transposed;
    const double *m, *x, *y;
    double *result;
} task;

/* Replaces `size` values that are `step` apart by their product with a matrix or its transpose. */
static inline void multiply_strided(const double *m, size_t size, bool is_transposed,
                                    const double *x, double *result, size_t step) {
    double product[GS_MAX_GROUP_COLUMNS];
    size_t down = is_transposed ? 1 : size, across = is_transposed ? size : 1;
    for (size_t a = 0; a < size; a++) {
        double sum = 0;
        for (size_t b = 0; b < size; b++)
            sum += m[a * down + b * across] * x[b * step];
        product[a] = sum;
    }
    for (size_t a = 0; a < size; a++)
        result[a * step] = product[a];
}

static void scale_values(double factor, const double *x, double *result, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        result[i] = factor * x[i];
}

static void apply_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const task t = *(const task *)context;
    size_t size = t.group->size;
    if (size == 1)
        scale_values(*t.m, t.x, t.result, first * t.width, end * t.width);
    for (size_t level = first; size > 1 && level < end; level++)
        for (size_t at = level * size * t.width, last = at + t.width; at < last; at++)
            multiply_strided(t.m, size, t.is_transposed, t.x + at, t.result + at, t.width);
}

gs_status gs_apply_blocks(const gs_grouping *grouping, const double *m, bool is_transposed,
                          size_t width, const double *x, double *result, gs_call *call) {
    for (size_t g = 0; width && g < grouping->group_count; g++) {
        const gs_group *group = &grouping->groups[g];
        size_t first = group->first * width;
        task t = {group,     NULL, width,         is_transposed, m + group->square,
                  x + first, NULL, result + first};
        GS_TRY(
            gs_for_ranges(group->levels, group->size * group->size * width, apply_range, &t, call));
    }
    return GS_OK;
}

void gs_transpose_blocks(const gs_grouping *grouping, const double *m, double *transposed) {
    memcpy(transposed, m, grouping->squares * sizeof *m);
    for (size_t g = 0; g < grouping->group_count; g++)
        gs_transpose(transposed + grouping->groups[g].square, grouping->groups[g].size);
}

static size_t tile_cost(const gs_tile_list *list) {
    return gs_tile_size(list) * (list->row_group->size + list->column_group->size) / 2;
}

static void transform_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const task t = *(const task *)context;
    size_t height = t.list->row_group->size, width = t.list->column_group->size;
    const double *left = t.m + t.list->row_group->square,
                 *right = t.m + t.list->column_group->square;
    if (height * width == 1)
        scale_values(*left * *right, t.x, t.result, first, end);
    for (size_t tile = first; height * width > 1 && tile < end; tile++) {
        const double *source = t.x + tile * height * width;
        double *target = t.result + tile * height * width;
        for (size_t b = 0; b < width; b++)
            multiply_strided(left, height, true, source + b, target + b, width);
        for (size_t a = 0; a < height; a++)
            multiply_strided(right, width, true, target + a * width, target + a * width, 1);
    }
}

gs_status gs_transform_tiles(gs_tiles a, const double *m, double *result, gs_call *call) {
    for (const gs_tile_list *list = a.lists; list < a.lists + a.count; list++) {
        task t = {.list = list, .m = m, a.entries + list->first, .result = result + list->first};
        GS_TRY(gs_for_ranges(list->count, tile_cost(list), transform_range, &t, call));
    }
    return GS_OK;
}

/* The first tile from `tile` on that begins a level of the column group. */
static size_t level_boundary(const gs_tile_list *list, size_t tile) {
    while (list->column_levels && tile > 0 && tile < list->count &&
           list->column_levels[tile] == list->column_levels[tile - 1])
        tile++;
    return tile;
}

/* Adds the tiles' transposes times x. A level of the column group has consecutive tiles, which one
 * range takes, so the ranges write to different places. */
static void add_upper_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const task t = *(const task *)context;
    size_t height = t.list->row_group->size, width = t.list->column_group->size;
    for (size_t tile = level_boundary(t.list, first), last = level_boundary(t.list, end);
         tile < last; tile++) {
        const double *entry = t.m + tile * height * width,
                     *x = t.x + (gs_tile_row(t.list, tile) - t.list->row_group->first) * t.width;
        double *result = t.result + gs_tile_column(t.list, tile) * t.width;
        for (size_t a = 0; a < height; a++)
            for (size_t b = 0; b < width; b++, entry++)
                for (size_t j = 0; j < t.width; j++)
                    result[b * t.width + j] += *entry * x[a * t.width + j];
    }
}

/* Adds the tiles times x to `sums`, which has the row group's effects. */
static void add_lower_range(const void *context, size_t first, size_t end, double *sums) {
    const task t = *(const task *)context;
    size_t height = t.list->row_group->size, width = t.list->column_group->size;
    for (size_t tile = first; tile < end; tile++) {
        const double *entry = t.m + tile * height * width,
                     *x = t.x + gs_tile_column(t.list, tile) * t.width;
        double *result = sums + t.list->row_levels[tile] * height * t.width;
        for (size_t a = 0; a < height; a++)
            for (size_t b = 0; b < width; b++, entry++)
                for (size_t j = 0; j < t.width; j++)
                    result[a * t.width + j] += *entry * x[b * t.width + j];
    }
}

/* Each range has its own sums, so it must be long enough to pay for them. */
static gs_status add_lower(gs_store *scratch, const task *t, gs_call *call) {
    const gs_group *group = t->list->row_group;
    size_t count = group->levels * group->size * t->width;
    double *result = t->result, *sums;
    size_t length = 8 * group->levels, ranges = gs_divide_up(t->list->count, length);
    if (length > (size_t)GS_RANGE_ITEMS * 4 || ranges < 4) {
        add_lower_range(t, 0, t->list->count, result);
        return gs_poll(call);
    }
    GS_TRY(gs_store_array(scratch, count, sizeof *sums, (void *)&sums, call));
    GS_TRY(gs_sum_ranges(t->list->count,
                         gs_min(GS_RANGE_ITEMS / length, tile_cost(t->list) * t->width),
                         add_lower_range, t, count, sums, call));
    gs_add_multiple(result, 1, sums, count);
    return GS_OK;
}

gs_status gs_add_lower_product(const gs_tile_list *list, const double *entries, size_t width,
                               const double *x, double *own_result, gs_call *call) {
    gs_device *cpu;
    GS_TRY(gs_cpu_device(&cpu, call));
    GS_RETURN_WITH_SCRATCH(
        cpu, add_lower,
        &(task){NULL, list, width, false, entries + list->first, x, NULL, own_result}, call);
}

gs_status gs_add_upper_product(const gs_tile_list *list, const double *entries, size_t width,
                               const double *own_x, double *result, gs_call *call) {
    return gs_for_ranges(
        list->count, gs_tile_size(list) * width, add_upper_range,
        &(task){NULL, list, width, false, entries + list->first, own_x, NULL, result}, call);
}

gs_status gs_add_tile_product(gs_tiles a, size_t width, const double *x, double *result,
                              gs_call *call) {
    for (const gs_tile_list *list = a.lists; list < a.lists + a.count; list++) {
        size_t own = list->row_group->first * width;
        GS_TRY(gs_add_upper_product(list, a.entries, width, x + own, result, call));
        if (list->row_levels)
            GS_TRY(gs_add_lower_product(list, a.entries, width, x, result + own, call));
    }
    return GS_OK;
}

/* Adds A M S' to `sums`, for tiles A and S with the given steps between rows and columns. */
static void add_trace(const double *a, const double *m, const double *s, size_t height,
                      size_t width, size_t down, size_t across, double *sums) {
    for (size_t i = 0; i < height; i++)
        for (size_t c = 0; c < width; c++) {
            double product = 0;
            for (size_t b = 0; b < width; b++)
                product += a[i * down + b * across] * m[b * width + c];
            for (size_t j = 0; j < height; j++)
                sums[i * height + j] += product * s[j * down + c * across];
        }
}

/* The sums are the row group's matrix, and then the column group's. */
static void trace_range(const void *context, size_t first, size_t end, double *sums) {
    const task t = *(const task *)context;
    size_t height = t.list->row_group->size, width = t.list->column_group->size,
           size = height * width;
    const double *left = t.m + t.list->row_group->square,
                 *right = t.m + t.list->column_group->square;
    if (size == 1) {
        double sum = gs_fast_dot(t.x + first, t.y + first, end - first);
        sums[0] = sum * *right;
        sums[1] = sum * *left;
    }
    for (size_t at = first * size; size > 1 && at < end * size; at += size) {
        add_trace(t.x + at, right, t.y + at, height, width, width, 1, sums);
        if (t.list->row_levels)
            add_trace(t.x + at, left, t.y + at, width, height, 1, width, sums + height * height);
    }
}

static gs_status add_list_traces(const task *t, gs_arena *arena, gs_call *call) {
    const gs_group *row_group = t->list->row_group, *column_group = t->list->column_group;
    size_t row_count = row_group->size * row_group->size,
           column_count = column_group->size * column_group->size;
    double *sums = gs_arena_doubles(arena, row_count + column_count);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_sum_ranges(t->list->count, tile_cost(t->list), trace_range, t,
                         row_count + column_count, sums, call));
    gs_add_multiple(t->result + row_group->square, 1, sums, row_count);
    if (t->list->row_levels)
        gs_add_multiple(t->result + column_group->square, 1, sums + row_count, column_count);
    return GS_OK;
}

gs_status gs_add_tile_traces(gs_tiles a, const double *m, const double *s, double *sums,
                             gs_call *call) {
    gs_arena arena = {0};
    gs_status status = GS_OK;
    for (const gs_tile_list *list = a.lists; status == GS_OK && list < a.lists + a.count; list++)
        status = add_list_traces(
            &(task){.list = list, .m = m, a.entries + list->first, s + list->first, sums}, &arena,
            call);
    gs_arena_free(&arena);
    return status;
}

static void product_range(const void *context, size_t first, size_t end, double *sums) {
    const task t = *(const task *)context;
    size_t size = t.group->size;
    for (size_t at = first * size; at < end * size; at += size)
        for (size_t j = 0; j < t.width; j++)
            for (size_t a = 0; a < size; a++)
                for (size_t b = 0; b < size; b++)
                    sums[(j * size + a) * size + b] += t.x[at + a] * t.y[(at + b) * t.width + j];
}

gs_status gs_sum_level_products(const gs_grouping *grouping, const double *x, size_t width,
                                const double *y, double *sums, gs_call *call) {
    gs_arena arena = {0};
    double *own = gs_arena_doubles(&arena, grouping->squares * width);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t g = 0; status == GS_OK && g < grouping->group_count; g++) {
        const gs_group *group = &grouping->groups[g];
        size_t square = group->size * group->size;
        task t = {group, .width = width, .x = x + group->first, y + group->first * width};
        status = gs_sum_ranges(group->levels, square * width, product_range, &t, square * width,
                               own, call);
        for (size_t j = 0; j < width; j++)
            memcpy(sums + j * grouping->squares + group->square, own + j * square,
                   square * sizeof *own);
    }
    gs_arena_free(&arena);
    return status;
}

static void square_range(const void *context, size_t first, size_t end, double *sums) {
    const task t = *(const task *)context;
    size_t size = t.group->size;
    if (size == 1)
        *sums = gs_fast_dot(t.x + first * t.width, t.x + first * t.width, (end - first) * t.width);
    for (size_t at = first * size; size > 1 && at < end * size; at += size)
        for (size_t a = 0; a < size; a++)
            for (size_t b = 0; b < size; b++)
                sums[a * size + b] +=
                    gs_dot(t.x + (at + a) * t.width, t.x + (at + b) * t.width, t.width);
}

gs_status gs_sum_level_squares(const gs_grouping *grouping, size_t width, const double *x,
                               double *sums, gs_call *call) {
    for (size_t g = 0; g < grouping->group_count; g++) {
        const gs_group *group = &grouping->groups[g];
        size_t square = group->size * group->size;
        GS_TRY(gs_sum_ranges(group->levels, square * width, square_range,
                             &(task){group, .width = width, .x = x + group->first * width}, square,
                             sums + group->square, call));
    }
    return GS_OK;
}

typedef struct {
    const gs_tile_list *list;
    uint32_t *rows, *columns;
} location_task;

static void locate_range(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const location_task t = *(const location_task *)context;
    size_t at = t.list->first + first * gs_tile_size(t.list);
    for (size_t tile = first; tile < end; tile++)
        for (size_t a = 0; a < t.list->row_group->size; a++)
            for (size_t b = 0; b < t.list->column_group->size; b++, at++) {
                t.rows[at] = (uint32_t)(gs_tile_row(t.list, tile) + a);
                t.columns[at] = (uint32_t)(gs_tile_column(t.list, tile) + b);
            }
}

gs_status gs_locate_entries(gs_tiles a, uint32_t *rows, uint32_t *columns, gs_call *call) {
    for (const gs_tile_list *list = a.lists; list < a.lists + a.count; list++)
        GS_TRY(gs_for_ranges(list->count, gs_tile_size(list), locate_range,
                             &(location_task){list, rows, columns}, call));
    return GS_OK;
}
