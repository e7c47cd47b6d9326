/* Runs each family's row function over a tile. It is compiled for each instruction set and compute
 * type. */
#include "models/glm/passes/terms.h"

#include "backend/cpu/vector.h"
#include "base/system.h"
#include "kernels/math/glm/families.h"

/* A parameter that all the rows share is normally read from one place, so that what depends only on
 * it is computed once. For GS_AUX_ROW it is still copied to each row, because otherwise GCC does
 * not vectorise the loop. */
GS_INLINE bool has_per_row_parameters(gs_row_kind kind) {
    return kind == GS_CUTPOINT_ROW || kind == GS_AUX_ROW;
}

GS_INLINE gs_row_input row_input_at(gs_row_kind kind, const gs_tile_input *input, real parameter,
                                    const real *per_row, size_t i) {
    gs_row_input row_input = {.y = input->y[i], .eta = input->eta[i], .parameter = parameter};
    if (kind == GS_TRIALS_ROW)
        row_input.trials = input->trials[i];
    if (has_per_row_parameters(kind)) {
        row_input.parameter = per_row[i];
        row_input.lower = per_row[GS_TILE_ROWS + i];
        row_input.upper = per_row[2 * (size_t)GS_TILE_ROWS + i];
    }
    return row_input;
}

GS_INLINE void store(gs_row_kind kind, gs_row row_terms, gs_tile_terms *terms, size_t i) {
    terms->value[i] = row_terms.value;
    terms->score[i] = row_terms.score;
    terms->weight[i] = row_terms.weight;
    terms->expected[i] = row_terms.expected;
    if (kind == GS_CUTPOINT_ROW || kind == GS_AUX_ROW) {
        terms->aux_score[i] = row_terms.aux_score;
        terms->cross_weight[i] = row_terms.cross_weight;
        terms->aux_weight[i] = row_terms.aux_weight;
    }
}

typedef void family_loop(gs_tile_input input, const real *per_row, gs_tile_terms *terms);

enum { STAGE_ROWS = GS_LANES > 8 ? GS_LANES : 8, STAGES = GS_TILE_ROWS / STAGE_ROWS };

GS_INLINE void fetch_ahead(const gs_tile_input *input, size_t stage) {
    size_t bytes = input->ahead_bytes / STAGES;
    for (size_t at = 0; at < bytes; at += GS_ALIGNMENT)
        __builtin_prefetch(input->ahead + stage * bytes + at);
}

/* One loop for each family, with its row function inlined so that the compiler vectorises it. */
#define DEFINE_LOOP(name, store, row, kind)                                                        \
    static void name(gs_tile_input input, const real *per_row, gs_tile_terms *terms) {             \
        real parameter = input.row_parameters[0];                                                  \
        for (size_t stage = 0; stage < STAGES; stage++) {                                          \
            fetch_ahead(&input, stage);                                                            \
            GS_INDEPENDENT                                                                         \
            for (size_t i = stage * STAGE_ROWS; i < (stage + 1) * STAGE_ROWS; i++)                 \
                store(kind, row(row_input_at(kind, &input, parameter, per_row, i)), terms, i);     \
        }                                                                                          \
    }
#define DEFINE_PLAIN_LOOP(distribution, link, row, kind) DEFINE_LOOP(row##s, store, row, kind)
#define LIST_PLAIN_LOOP(distribution, link, row, kind) row##s,

GS_FAMILIES(DEFINE_PLAIN_LOOP)
static family_loop *const family_loops[] = {GS_FAMILIES(LIST_PLAIN_LOOP)};

static void find_softmax(size_t predictors, gs_tile_input input, gs_tile_terms *terms) {
    real observed_eta[GS_TILE_ROWS] = {0};
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        terms->max_eta[i] = terms->other_odds[i] = 0;
    for (size_t k = 0; k < predictors; k++) {
        real number = (real)(k + 1);
        GS_INDEPENDENT
        for (size_t i = 0; i < GS_TILE_ROWS; i++) {
            gs_softmax softmax = gs_softmax_add(
                (gs_softmax){terms->max_eta[i], terms->other_odds[i], observed_eta[i]},
                input.eta[k * GS_TILE_ROWS + i], input.y[i] == number);
            terms->max_eta[i] = softmax.max_eta;
            terms->other_odds[i] = softmax.other_odds;
            observed_eta[i] = softmax.observed_eta;
        }
    }
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        terms->value[i] = gs_softmax_value(
            (gs_softmax){terms->max_eta[i], terms->other_odds[i], observed_eta[i]});
}

static void run_loop(family_loop *const *loops, const gs_glm_design *design,
                     const gs_tile_input *input, gs_tile_terms *terms) {
    real per_row[GS_CLASS_PARAMETERS * GS_TILE_ROWS];
    if (gs_has_aux_in_deviance(design->family))
        for (size_t i = 0; i < GS_COUNT(per_row); i++)
            per_row[i] = input->row_parameters[i >= GS_TILE_ROWS];
    for (size_t i = 0; gs_glm_cutpoint_count(design) && i < GS_TILE_ROWS; i++)
        for (size_t which = 0; which < GS_CLASS_PARAMETERS; which++)
            per_row[which * GS_TILE_ROWS + i] =
                input->row_parameters[GS_CLASS_PARAMETERS * (size_t)(int)input->y[i] + which];
    loops[design->family - gs_families](*input, per_row, terms);
}

static void find(const gs_glm_design *design, const gs_tile_input *input, gs_tile_terms *terms) {
    if (gs_has_class_predictors(design->family))
        find_softmax(design->predictors, *input, terms);
    else
        run_loop(family_loops, design, input, terms);
}

#if !GS_SINGLE
GS_INLINE void store_third(gs_row_kind kind, gs_row row_terms, gs_tile_terms *terms, size_t i) {
    store(kind, row_terms, terms, i);
    terms->weight_d1[i] = row_terms.weight_d1;
    if (has_per_row_parameters(kind))
        terms->weight_by_aux[i] = row_terms.weight_by_aux;
}

#define DEFINE_THIRD_LOOP(distribution, link, row, kind)                                           \
    DEFINE_LOOP(row##s_third, store_third, row, kind)
#define LIST_THIRD_LOOP(distribution, link, row, kind) row##s_third,

GS_FAMILIES(DEFINE_THIRD_LOOP)

static void find_third(const gs_glm_design *design, const gs_tile_input *input,
                       gs_tile_terms *terms) {
    static family_loop *const third_loops[] = { GS_FAMILIES(LIST_THIRD_LOOP) };
    run_loop(third_loops, design, input, terms);
}
#endif

static void find_class(const gs_tile_input *input, const gs_tile_terms *terms, size_t predictor,
                       real *probabilities, real *scores) {
    const real *eta = input->eta + predictor * GS_TILE_ROWS, *y = input->y;
    real number = (real)(predictor + 1);
    GS_INDEPENDENT
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        gs_softmax softmax = {terms->max_eta[i], terms->other_odds[i], 0};
        real probability = gs_softmax_probability(softmax, eta[i]);
        real score = gs_softmax_score(softmax, eta[i], y[i] == number);
        probabilities[i] = probability;
        scores[i] = score;
    }
}

const gs_terms_loops GS_SIMD_SYMBOL(gs_terms_loops) = {
    .find = find,
#if !GS_SINGLE
    .find_third = find_third,
#endif
    .find_class = find_class,
};
