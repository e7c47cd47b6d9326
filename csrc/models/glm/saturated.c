/* Sums of the saturated log-likelihood, whose terms the distribution supplies. */
#include "models/glm/saturated.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/ranges.h"
#include "backend/cpu/threads.h"
#include "models/glm/condense.h"

/* The multiple of a row's saturated term that is in the log-likelihood. In a family with a
 * dispersion, the variance weight is inside the term, so only the frequency multiplies it. */
static double multiplicity(const gs_family *family, const gs_row_data *row_data, size_t row) {
    if (!gs_is_active_row(row_data, row))
        return 0;
    return gs_has_dispersion(family) ? gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row)
                                     : gs_scaled_weight(row_data, row) * row_data->weight_unit;
}

static inline double row_constant(const gs_family *family, const gs_row_data *row_data, size_t row,
                                  const gs_factorial_table *table) {
    const gs_distribution *distribution = family->distribution;
    if (!distribution->saturated_constant)
        return 0;
    double times = multiplicity(family, row_data, row);
    gs_observation observation = gs_observation_at(row_data, row);
    return times == 0 ? 0 : times * distribution->saturated_constant(&observation, table);
}

double gs_row_constant(const gs_family *family, const gs_row_data *row_data, size_t row) {
    return row_constant(family, row_data, row, NULL);
}

static double row_key(const gs_family *family, const gs_row_data *row_data, size_t row) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    gs_observation observation = gs_observation_at(row_data, row);
    return parameter->saturated_key ? parameter->saturated_key(&observation) : 1;
}

static gs_derivatives shared_term(const gs_scalar_aux *parameter, double aux) {
    return parameter->shared_term ? parameter->shared_term(aux) : (gs_derivatives){0};
}

double gs_row_saturated(const gs_family *family, const gs_row_data *row_data, size_t row,
                        double aux) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    double times = multiplicity(family, row_data, row);
    if (!parameter || times == 0)
        return 0;
    gs_derivatives shared = shared_term(parameter, aux);
    return times * parameter->saturated_term(row_key(family, row_data, row), aux, shared).value;
}

gs_derivatives gs_precision(const gs_family *family, double aux) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    return parameter && parameter->precision ? parameter->precision(aux)
                                             : (gs_derivatives){1, 0, 0};
}

/* Equal keys are found through a hash table with no chaining. Each slot holds the index of the last
 * key that hashed to it. A key that has lost its slot is listed again, which costs only time. */
enum { SLOT_BITS = 16 };

gs_status gs_saturated_count(gs_saturated *s, size_t count, gs_key_reader *read,
                             const void *context, gs_arena *arena, gs_call *call) {
    gs_arena scratch = {0};
    size_t *indices = gs_arena_alloc(&scratch, (size_t)1 << SLOT_BITS, sizeof *indices);
    /* Pages that are never written cost nothing. */
    s->keys = gs_arena_alloc_raw(arena, count, sizeof(double));
    s->totals = gs_arena_alloc_raw(arena, count, sizeof(double));
    gs_status status = gs_arena_check(arena->failed_bytes ? arena : &scratch, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_key_count entry = read(s->family, context, i);
        if (entry.times == 0)
            continue;
        uint64_t bits;
        memcpy(&bits, &entry.key, sizeof bits);
        size_t *index_of_key =
            &indices[(bits ^ bits >> 32) * 0x9E3779B97F4A7C15U >> (64 - SLOT_BITS)];
        if (*index_of_key >= s->count || s->keys[*index_of_key] != entry.key) {
            *index_of_key = s->count++;
            s->keys[*index_of_key] = entry.key;
            s->totals[*index_of_key] = 0;
        }
        s->totals[*index_of_key] += entry.times;
    }
    gs_arena_free(&scratch);
    return status == GS_OK ? gs_condense(s->keys, s->totals, &s->count, call) : status;
}

static gs_key_count read_row(const gs_family *family, const void *row_data, size_t row) {
    return (gs_key_count){row_key(family, row_data, row), multiplicity(family, row_data, row)};
}

/* Each run of rows is summed separately, which limits the rounding error. The runs' sums are added
 * in order, so the result does not depend on the number of threads. */
enum { RUN_ROWS = 1024, TASK_RUNS = 32 };

typedef struct {
    const gs_glm_design *design;
    const gs_row_data *row_data;
    gs_factorial_table table;
    double *run_sums;
} constant_sum;

static void sum_run(void *context, size_t run, size_t worker) {
    (void)worker;
    const constant_sum *c = context;
    double sum = 0;
    for (size_t row = run * RUN_ROWS; row < gs_min((run + 1) * RUN_ROWS, c->design->rows); row++)
        sum += row_constant(c->design->family, c->row_data, row, &c->table);
    c->run_sums[run] = sum;
}

static gs_status add_constants(const gs_glm_design *design, const gs_row_data *row_data,
                               double *constant, gs_call *call) {
    size_t runs = gs_divide_up(design->rows, RUN_ROWS);
    gs_arena arena = {0};
    constant_sum c = {design, row_data, .run_sums = gs_arena_doubles(&arena, runs)};
    gs_factorial_table_init(&c.table);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_parallel_steps(runs, TASK_RUNS, sum_run, &c, call);
    for (size_t run = 0; status == GS_OK && run < runs; run++)
        *constant += c.run_sums[run];
    gs_arena_free(&arena);
    return status;
}

typedef struct {
    const gs_glm_design *design;
    const gs_row_data *row_data;
} key_source;

static size_t find_unlike_row(const void *context, size_t row, size_t end) {
    const key_source *source = context;
    const gs_family *family = source->design->family;
    double first_key = row_key(family, source->row_data, 0);
    for (; row < end; row++) {
        gs_key_count entry = read_row(family, source->row_data, row);
        if (entry.key != first_key || entry.times != 1)
            break;
    }
    return row;
}

static gs_key_count read_all_as_one(const gs_family *family, const void *context, size_t i) {
    const key_source *source = context;
    return (gs_key_count){row_key(family, source->row_data, i), (double)source->design->rows};
}

gs_status gs_saturated_init(gs_saturated *saturated, const gs_glm_design *design,
                            const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    const gs_family *family = design->family;
    *saturated = (gs_saturated){.family = family};
    if (family->distribution->saturated_constant)
        GS_TRY(add_constants(design, row_data, &saturated->constant, call));
    if (!gs_has_scalar_aux(family))
        return GS_OK;
    /* Counting takes one thread. It is not needed if all rows are alike, as they often are. */
    key_source source = {design, row_data};
    size_t unlike;
    GS_TRY(gs_search_ranges(design->rows, find_unlike_row, &source, &unlike, call));
    return unlike == design->rows
               ? gs_saturated_count(saturated, 1, read_all_as_one, &source, arena, call)
               : gs_saturated_count(saturated, design->rows, read_row, row_data, arena, call);
}

gs_derivatives gs_saturated_sum(const gs_saturated *saturated, double aux) {
    const gs_scalar_aux *parameter = saturated->family->distribution->aux;
    if (!parameter || saturated->count == 0)
        return (gs_derivatives){saturated->constant, 0, 0};
    if (!(aux > 0))
        return (gs_derivatives){NAN, 0, 0};
    gs_derivatives shared = shared_term(parameter, aux), sum = {0};
    for (size_t i = 0; i < saturated->count; i++) {
        gs_derivatives term = parameter->saturated_term(saturated->keys[i], aux, shared);
        sum.value += saturated->totals[i] * term.value;
        sum.d1 += saturated->totals[i] * term.d1;
        sum.neg_d2 += saturated->totals[i] * term.neg_d2;
    }
    sum.value += saturated->constant;
    return sum;
}
