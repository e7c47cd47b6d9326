/* Each function spreads the levels over the host's threads. */
#include "models/glm/absorb/tables.h"

#include "design/levels/ranges.h"
#include "kernels/absorb/jobs.h"
#include "linalg/host/dense.h"

typedef struct {
    gs_level_table table;
    size_t count;
    const double *input;
    double factor, *output;
} table_job;

static void add_products(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const table_job t = *(const table_job *)context;
    for (size_t level = first; level < end; level++)
        t.output[level] +=
            t.factor * gs_dot(t.table.values + level * t.table.width, t.input, t.count);
}

gs_status gs_add_table_product(gs_level_table table, size_t count, const double *coefficients,
                               double factor, double *sums, gs_call *call) {
    return gs_for_ranges(table.levels, count, add_products,
                         &(table_job){table, count, coefficients, factor, sums}, call);
}

static void add_dots(const void *context, size_t first, size_t end, double *restrict sums) {
    const table_job t = *(const table_job *)context;
    for (size_t level = first; level < end; level++)
        for (size_t j = 0; j < t.table.width; j++)
            sums[j] += t.input[level] * t.table.values[level * t.table.width + j];
}

gs_status gs_table_dots(gs_level_table table, const double *vector, double *dots, gs_call *call) {
    return gs_sum_ranges(table.levels, table.width, add_dots, &(table_job){table, .input = vector},
                         table.width, dots, call);
}

static void accumulate(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const table_job t = *(const table_job *)context;
    for (size_t at = first * t.table.width; at < end * t.table.width; at += t.table.width)
        for (size_t j = 0; j < t.table.width; j++)
            t.table.values[at + j] = t.input[at + j] + (j < t.count ? t.table.values[at + j] : 0);
}

gs_status gs_accumulate_table(gs_level_table table, size_t count, const double *other,
                              gs_call *call) {
    return gs_for_ranges(table.levels, table.width, accumulate, &(table_job){table, count, other},
                         call);
}

static void transform(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const table_job *t = context;
    for (size_t level = first; level < end; level++)
        gs_transform_row(t->table.values + level * t->table.width, t->input,
                         (uint32_t)t->table.width);
}

gs_status gs_transform_table(gs_level_table table, const double *l, gs_call *call) {
    return gs_for_ranges(table.levels, table.width * table.width, transform,
                         &(table_job){table, .input = l}, call);
}
