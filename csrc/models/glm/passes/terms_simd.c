#include "models/glm/passes/terms.h"

#include "backend/cpu/vector.h"
#include "base/system.h"
#include "kernels/math/glm/families.h"

/* A setting that all rows share is read from one place, so that what depends on it alone is
 * computed once. A shape is spread over the rows even so, or GCC does not vectorise its loop. */
GS_INLINE bool is_spread(gs_row_kind kind) {
    return kind == GS_CUTPOINT_ROW || kind == GS_AUX_ROW;
}

GS_INLINE gs_row_input input_of(gs_row_kind kind, const gs_tile_input *input, real setting,
                                const real *cuts, size_t i) {
    gs_row_input one = {.y = input->y[i], .eta = input->eta[i], .setting = setting};
    if (kind == GS_TRIALS_ROW)
        one.trials = input->trials[i];
    if (is_spread(kind)) {
        one.setting = cuts[i];
        one.lower = cuts[GS_TILE_ROWS + i];
        one.upper = cuts[2 * (size_t)GS_TILE_ROWS + i];
    }
    return one;
}

GS_INLINE void store(gs_row_kind kind, gs_row one, gs_tile_terms *terms, size_t i) {
    terms->value[i] = one.value;
    terms->score[i] = one.score;
    terms->weight[i] = one.weight;
    terms->expected[i] = one.expected;
    if (kind == GS_CUTPOINT_ROW || kind == GS_AUX_ROW) {
        terms->extra_score[i] = one.extra_score;
        terms->cross[i] = one.cross;
        terms->extra_weight[i] = one.extra_weight;
    }
}

typedef void family_loop(gs_tile_input input, const real *cuts, gs_tile_terms *terms);

enum { STAGE_ROWS = GS_LANES > 8 ? GS_LANES : 8, STAGES = GS_TILE_ROWS / STAGE_ROWS };

GS_INLINE void fetch_ahead(const gs_tile_input *input, size_t stage) {
    size_t bytes = input->ahead_bytes / STAGES;
    for (size_t at = 0; at < bytes; at += GS_ALIGNMENT)
        __builtin_prefetch(input->ahead + stage * bytes + at);
}

/* One loop for each family, with its row function inlined so that the compiler vectorises it. */
#define DEFINE_LOOP(distribution, link, row, kind)                                                 \
    static void row##s(gs_tile_input input, const real *cuts, gs_tile_terms *terms) {              \
        real setting = input.settings[0];                                                          \
        for (size_t stage = 0; stage < STAGES; stage++) {                                          \
            fetch_ahead(&input, stage);                                                            \
            GS_INDEPENDENT                                                                         \
            for (size_t i = stage * STAGE_ROWS; i < (stage + 1) * STAGE_ROWS; i++)                 \
                store(kind, row(input_of(kind, &input, setting, cuts, i)), terms, i);              \
        }                                                                                          \
    }
#define LIST_LOOP(distribution, link, row, kind) row##s,

GS_FAMILIES(DEFINE_LOOP)
static family_loop *const family_loops[] = {GS_FAMILIES(LIST_LOOP)};

static void find_softmax(size_t predictors, gs_tile_input input, gs_tile_terms *terms) {
    real own[GS_TILE_ROWS] = {0};
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        terms->top[i] = terms->others[i] = 0;
    for (size_t k = 0; k < predictors; k++) {
        real number = (real)(k + 1);
        GS_INDEPENDENT
        for (size_t i = 0; i < GS_TILE_ROWS; i++) {
            gs_softmax all = gs_softmax_add((gs_softmax){terms->top[i], terms->others[i], own[i]},
                                            input.eta[k * GS_TILE_ROWS + i], input.y[i] == number);
            terms->top[i] = all.top;
            terms->others[i] = all.others;
            own[i] = all.own;
        }
    }
    for (size_t i = 0; i < GS_TILE_ROWS; i++)
        terms->value[i] = gs_softmax_value((gs_softmax){terms->top[i], terms->others[i], own[i]});
}

static void find(const gs_glm_design *design, const gs_tile_input *input, gs_tile_terms *terms) {
    if (gs_has_class_predictors(design->family)) {
        find_softmax(design->predictors, *input, terms);
        return;
    }
    real cuts[GS_CLASS_SETTINGS * GS_TILE_ROWS];
    if (gs_has_aux_in_deviance(design->family))
        for (size_t i = 0; i < GS_COUNT(cuts); i++)
            cuts[i] = input->settings[i >= GS_TILE_ROWS];
    for (size_t i = 0; gs_glm_cuts(design) && i < GS_TILE_ROWS; i++)
        for (size_t which = 0; which < GS_CLASS_SETTINGS; which++)
            cuts[which * GS_TILE_ROWS + i] =
                input->settings[GS_CLASS_SETTINGS * (size_t)(int)input->y[i] + which];
    family_loops[design->family - gs_families](*input, cuts, terms);
}

static void find_class(const gs_tile_input *input, const gs_tile_terms *terms, size_t predictor,
                       real *chances, real *scores) {
    const real *eta = input->eta + predictor * GS_TILE_ROWS, *y = input->y;
    real number = (real)(predictor + 1);
    GS_INDEPENDENT
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        gs_softmax all = {terms->top[i], terms->others[i], 0};
        real chance = gs_softmax_chance(all, eta[i]);
        real score = gs_softmax_score(all, eta[i], y[i] == number);
        chances[i] = chance;
        scores[i] = score;
    }
}

const gs_terms_loops GS_SIMD_SYMBOL(gs_terms_loops) = {find, find_class};
