/* Every log-gamma is written through Stirling's error, as in Loader's saddle-point densities, so
 * that no large terms are subtracted. */
#include "models/glm/saturated.h"

#include <math.h>
#include <string.h>

#include "models/glm/condense.h"

static const double half_log_two_pi = 0.9189385332046728;

/* S(x) = log gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, for x > 0. */
static gs_curve stirling_error(double x) {
    static const double series[] = {1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                                    1. / 1188, -691. / 360360, 1. / 156};
    double far = x, product = 1;
    gs_curve s = {0};
    while (far < 12) { /* where the series has every digit */
        product *= far;
        s.slope -= 1 / far;
        s.bend -= 1 / (far * far);
        far++;
    }
    double inverse = 1 / far, power = inverse;
    if (far != x) {
        s.value = (far - 0.5) * log(far) - (x - 0.5) * log(x) - (far - x) - log(product);
        s.slope += log(far / x) + (1 / x - inverse) / 2;
        s.bend += 1 / x - inverse + (1 / (x * x) - inverse * inverse) / 2;
    }
    for (size_t k = 0; k < GS_COUNT(series); k++, power *= inverse * inverse) {
        double term = series[k] * power, order = 2 * (double)k + 1;
        s.value += term;
        s.slope -= order * term * inverse;
        s.bend -= order * (order + 1) * term * inverse * inverse;
    }
    return s;
}

/* log(y!) - y log y + y. */
static double factorial_excess(double y) {
    return y > 0 ? stirling_error(y).value + log(y) / 2 + half_log_two_pi : 0;
}

/* The same from a table of small whole numbers, if there is one. */
enum { KNOWN_FACTORIALS = 1024 };

static double known_excess(const double *known, double y) {
    bool is_known = known && y < KNOWN_FACTORIALS && y == (double)(int)y;
    return is_known ? known[(int)y] : factorial_excess(y);
}

/* How often a row's saturated term counts. A variance weight is part of a density's own term. */
static double repeats(const gs_family *family, const gs_sides *sides, size_t row) {
    if (!gs_row_counts(sides, row))
        return 0;
    return gs_has_dispersion(family) ? gs_side_or_one(sides, GS_SIDE_FREQUENCIES, row)
                                     : gs_multiplier(sides, row) * sides->weight_unit;
}

static double row_constant(const gs_family *family, const gs_sides *sides, size_t row,
                           const double *known) {
    double y = sides->values[GS_SIDE_Y][row], times = repeats(family, sides, row);
    if (times == 0)
        return 0;
    switch (family->distribution) {
    case GS_GAUSSIAN: {
        const double *weights = sides->values[GS_SIDE_WEIGHTS];
        return times * ((weights ? log(weights[row]) / 2 : 0) - half_log_two_pi);
    }
    case GS_BINOMIAL: {
        double trials = sides->values[GS_SIDE_TRIALS][row];
        return times * (known_excess(known, trials) - known_excess(known, y) -
                        known_excess(known, trials - y));
    }
    case GS_POISSON:
    case GS_NEGATIVE_BINOMIAL:
        return -times * known_excess(known, y);
    case GS_GAMMA:
        return -times * (log(y) + half_log_two_pi);
    default:
        return 0;
    }
}

double gs_row_constant(const gs_family *family, const gs_sides *sides, size_t row) {
    return row_constant(family, sides, row, NULL);
}

static double key_of(const gs_family *family, const gs_sides *sides, size_t row) {
    if (family->distribution == GS_NEGATIVE_BINOMIAL)
        return sides->values[GS_SIDE_Y][row] + 0; /* not -0 */
    return family->distribution == GS_GAMMA ? gs_side_or_one(sides, GS_SIDE_WEIGHTS, row) : 1;
}

/* `of_shape` is Stirling's error of the shape. */
static gs_curve term_of(const gs_family *family, double key, double shape, gs_curve of_shape) {
    if (family->distribution == GS_GAUSSIAN)
        return (gs_curve){-log(shape), -1 / shape, -1 / (shape * shape)};
    if (family->distribution == GS_GAMMA) {
        gs_curve s = stirling_error(shape * key);
        return (gs_curve){log(shape * key) / 2 - s.value, 0.5 / shape - key * s.slope,
                          0.5 / (shape * shape) - key * key * s.bend};
    }
    double all = key + shape, rise = key / (2 * shape * all);
    gs_curve s = stirling_error(all);
    return (gs_curve){s.value - of_shape.value - log1p(key / shape) / 2,
                      s.slope - of_shape.slope + rise,
                      s.bend - of_shape.bend + rise * (1 / shape + 1 / all)};
}

double gs_row_saturated(const gs_family *family, const gs_sides *sides, size_t row, double shape) {
    double times = gs_has_shape(family) ? repeats(family, sides, row) : 0;
    if (times == 0)
        return 0;
    gs_curve of_shape =
        family->distribution == GS_NEGATIVE_BINOMIAL ? stirling_error(shape) : (gs_curve){0};
    return times * term_of(family, key_of(family, sides, row), shape, of_shape).value;
}

gs_curve gs_precision(const gs_family *family, double shape) {
    if (family->distribution != GS_GAUSSIAN)
        return family->distribution == GS_GAMMA ? (gs_curve){shape, 1, 0} : (gs_curve){1, 0, 0};
    double precision = 1 / (shape * shape);
    return (gs_curve){precision, -2 * precision / shape, -6 * precision * precision};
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
    if (family->distribution == GS_BERNOULLI || gs_has_classes(family))
        return GS_OK;
    double known[KNOWN_FACTORIALS];
    for (int y = 0; y < KNOWN_FACTORIALS; y++)
        known[y] = factorial_excess(y);
    for (size_t first = 0; first < design->rows; first += RUN) {
        double sum = 0;
        for (size_t row = first; row < gs_min(first + RUN, design->rows); row++)
            sum += row_constant(family, sides, row, known);
        saturated->constant += sum;
        GS_TRY(gs_poll(call));
    }
    return gs_has_shape(family)
               ? gs_saturated_count(saturated, design->rows, read_row, sides, arena, call)
               : GS_OK;
}

gs_curve gs_saturated_sum(const gs_saturated *saturated, double shape) {
    if (saturated->count == 0 || !(shape > 0))
        return (gs_curve){saturated->count ? NAN : saturated->constant, 0, 0};
    gs_curve of_shape = stirling_error(shape), sum = {0};
    for (size_t i = 0; i < saturated->count; i++) {
        gs_curve term = term_of(saturated->family, saturated->keys[i], shape, of_shape);
        sum.value += saturated->totals[i] * term.value;
        sum.slope += saturated->totals[i] * term.slope;
        sum.bend += saturated->totals[i] * term.bend;
    }
    sum.value += saturated->constant;
    return sum;
}
