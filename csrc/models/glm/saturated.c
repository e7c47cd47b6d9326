/* Sums of the saturated log-likelihood, whose terms the distribution supplies. */
#include "models/glm/saturated.h"

#include <math.h>
#include <string.h>

#include "models/glm/condense.h"

/* The multiple of a row's saturated term that is in the log-likelihood. In a family with a
 * dispersion, the variance weight is inside the term, so only the frequency multiplies it. */
static double multiplicity(const gs_family *family, const gs_row_data *row_data, size_t row) {
    if (!gs_is_active_row(row_data, row))
        return 0;
    return gs_has_dispersion(family) ? gs_data_or_one(row_data, GS_DATA_FREQUENCIES, row)
                                     : gs_scaled_weight(row_data, row) * row_data->weight_unit;
}

static double row_constant(const gs_family *family, const gs_row_data *row_data, size_t row,
                           const gs_factorial_table *table) {
    const gs_distribution *distribution = family->distribution;
    double times = distribution->saturated_constant ? multiplicity(family, row_data, row) : 0;
    return times == 0
               ? 0
               : times * distribution->saturated_constant(gs_observation_at(row_data, row), table);
}

double gs_row_constant(const gs_family *family, const gs_row_data *row_data, size_t row) {
    return row_constant(family, row_data, row, NULL);
}

static double row_key(const gs_family *family, const gs_row_data *row_data, size_t row) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    return parameter->saturated_key ? parameter->saturated_key(gs_observation_at(row_data, row))
                                    : 1;
}

static gs_derivatives shared_term(const gs_scalar_aux *parameter, double aux) {
    return parameter->shared_term ? parameter->shared_term(aux) : (gs_derivatives){0};
}

double gs_row_saturated(const gs_family *family, const gs_row_data *row_data, size_t row,
                        double aux) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    double times = parameter ? multiplicity(family, row_data, row) : 0;
    if (times == 0)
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
    size_t *indices = gs_arena_take(&scratch, (size_t)1 << SLOT_BITS, sizeof *indices);
    /* Pages that are never written cost nothing. */
    s->keys = gs_arena_take_raw(arena, count, sizeof(double));
    s->totals = gs_arena_take_raw(arena, count, sizeof(double));
    gs_status status = gs_arena_check(arena->refused ? arena : &scratch, call);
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

gs_status gs_saturated_init(gs_saturated *saturated, const gs_glm_design *design,
                            const gs_row_data *row_data, gs_arena *arena, gs_call *call) {
    enum { RUN = 1024 }; /* rows that are summed separately, to limit the rounding error */
    const gs_family *family = design->family;
    *saturated = (gs_saturated){.family = family};
    if (!family->distribution->saturated_constant && !gs_has_scalar_aux(family))
        return GS_OK;
    gs_factorial_table table;
    gs_factorial_table_init(&table);
    for (size_t first = 0; first < design->rows; first += RUN) {
        double sum = 0;
        for (size_t row = first; row < gs_min(first + RUN, design->rows); row++)
            sum += row_constant(family, row_data, row, &table);
        saturated->constant += sum;
        GS_TRY(gs_poll(call));
    }
    return gs_has_scalar_aux(family)
               ? gs_saturated_count(saturated, design->rows, read_row, row_data, arena, call)
               : GS_OK;
}

gs_derivatives gs_saturated_sum(const gs_saturated *saturated, double aux) {
    if (saturated->count == 0 || !(aux > 0))
        return (gs_derivatives){saturated->count ? NAN : saturated->constant, 0, 0};
    const gs_scalar_aux *parameter = saturated->family->distribution->aux;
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
