/* Sums of the saturated log-likelihood, whose terms the distribution supplies. */
#include "models/glm/saturated.h"

#include <math.h>
#include <string.h>

#include "models/glm/condense.h"

/* How often a row's saturated term counts. A variance weight is part of a density's own term. */
static double repeats(const gs_family *family, const gs_sides *sides, size_t row) {
    if (!gs_row_counts(sides, row))
        return 0;
    return gs_has_dispersion(family) ? gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row)
                                     : gs_multiplier(sides, row) * sides->weight_unit;
}

static double row_constant(const gs_family *family, const gs_sides *sides, size_t row,
                           const gs_factorial_table *table) {
    const gs_distribution *distribution = family->distribution;
    double times = distribution->saturated_constant ? repeats(family, sides, row) : 0;
    return times == 0
               ? 0
               : times * distribution->saturated_constant(gs_observation_at(sides, row), table);
}

double gs_row_constant(const gs_family *family, const gs_sides *sides, size_t row) {
    return row_constant(family, sides, row, NULL);
}

static double key_of(const gs_family *family, const gs_sides *sides, size_t row) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    return parameter->saturated_key ? parameter->saturated_key(gs_observation_at(sides, row)) : 1;
}

static gs_derivatives shared_term(const gs_scalar_aux *parameter, double shape) {
    return parameter->shared_term ? parameter->shared_term(shape) : (gs_derivatives){0};
}

double gs_row_saturated(const gs_family *family, const gs_sides *sides, size_t row, double shape) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    double times = parameter ? repeats(family, sides, row) : 0;
    if (times == 0)
        return 0;
    gs_derivatives shared = shared_term(parameter, shape);
    return times * parameter->saturated_term(key_of(family, sides, row), shape, shared).value;
}

gs_derivatives gs_precision(const gs_family *family, double shape) {
    const gs_scalar_aux *parameter = family->distribution->aux;
    return parameter && parameter->precision ? parameter->precision(shape)
                                             : (gs_derivatives){1, 0, 0};
}

/* Each slot remembers the last key that fell in it, and that key's place. A key that has lost its
 * slot is listed again, which costs only time. */
enum { SLOT_BITS = 16 };

gs_status gs_saturated_count(gs_saturated *s, size_t count, gs_key_reader *read,
                             const void *context, gs_arena *arena, gs_call *call) {
    gs_arena scratch = {0};
    size_t *places = gs_arena_take(&scratch, (size_t)1 << SLOT_BITS, sizeof *places);
    s->keys = gs_arena_take_raw(arena, count, sizeof(double)); /* pages not written cost nothing */
    s->totals = gs_arena_take_raw(arena, count, sizeof(double));
    gs_status status = gs_arena_check(arena->refused ? arena : &scratch, call);
    for (size_t i = 0; status == GS_OK && i < count; i++) {
        gs_keyed own = read(s->family, context, i);
        if (own.times == 0)
            continue;
        uint64_t bits;
        memcpy(&bits, &own.key, sizeof bits);
        size_t *place = &places[(bits ^ bits >> 32) * 0x9E3779B97F4A7C15U >> (64 - SLOT_BITS)];
        if (*place >= s->count || s->keys[*place] != own.key) {
            *place = s->count++;
            s->keys[*place] = own.key;
            s->totals[*place] = 0;
        }
        s->totals[*place] += own.times;
    }
    gs_arena_free(&scratch);
    return status == GS_OK ? gs_condense(s->keys, s->totals, &s->count, call) : status;
}

static gs_keyed read_row(const gs_family *family, const void *sides, size_t row) {
    return (gs_keyed){key_of(family, sides, row), repeats(family, sides, row)};
}

gs_status gs_saturated_init(gs_saturated *saturated, const gs_glm_design *design,
                            const gs_sides *sides, gs_arena *arena, gs_call *call) {
    enum { RUN = 1024 }; /* summed apart, to keep the rounding of a long sum small */
    const gs_family *family = design->family;
    *saturated = (gs_saturated){.family = family};
    if (!family->distribution->saturated_constant && !gs_has_shape(family))
        return GS_OK;
    gs_factorial_table table;
    gs_factorial_table_init(&table);
    for (size_t first = 0; first < design->rows; first += RUN) {
        double sum = 0;
        for (size_t row = first; row < gs_min(first + RUN, design->rows); row++)
            sum += row_constant(family, sides, row, &table);
        saturated->constant += sum;
        GS_TRY(gs_poll(call));
    }
    return gs_has_shape(family)
               ? gs_saturated_count(saturated, design->rows, read_row, sides, arena, call)
               : GS_OK;
}

gs_derivatives gs_saturated_sum(const gs_saturated *saturated, double shape) {
    if (saturated->count == 0 || !(shape > 0))
        return (gs_derivatives){saturated->count ? NAN : saturated->constant, 0, 0};
    const gs_scalar_aux *parameter = saturated->family->distribution->aux;
    gs_derivatives shared = shared_term(parameter, shape), sum = {0};
    for (size_t i = 0; i < saturated->count; i++) {
        gs_derivatives term = parameter->saturated_term(saturated->keys[i], shape, shared);
        sum.value += saturated->totals[i] * term.value;
        sum.d1 += saturated->totals[i] * term.d1;
        sum.neg_d2 += saturated->totals[i] * term.neg_d2;
    }
    sum.value += saturated->constant;
    return sum;
}
