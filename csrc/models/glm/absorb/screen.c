/* Tells the peeling which outcomes lie at an end that the link reaches only at infinity. */
#include "models/glm/absorb/screen.h"

#include "backend/cpu/ranges.h"

typedef struct {
    gs_screen_input input;
    uint8_t *roles;
} screening;

static void find_traits(const void *context, size_t first, size_t end, double *sums) {
    (void)sums;
    const gs_screen_input in = ((const screening *)context)->input;
    uint8_t *traits = ((const screening *)context)->roles;
    bool has_low = gs_is_unitless_link(in.family->link);
    bool has_high = gs_is_probability_link(in.family->link);
    double highest = gs_has_classes(in.family) ? (double)in.classes - 1 : 1;
    for (size_t row = first; row < end; row++) {
        double trials = in.trials ? in.trials[row] : 1, weight = in.weights ? in.weights[row] : 1;
        double frequency = in.frequencies ? in.frequencies[row] : 1;
        traits[row] = (uint8_t)((has_low & (in.y[row] <= 0)) * GS_AT_LOW_END |
                                (has_high & (in.y[row] >= highest * trials)) * GS_AT_HIGH_END |
                                (frequency > 1) * GS_REPEATED |
                                (trials == 0 || weight == 0 || frequency == 0) * GS_INACTIVE);
    }
}

static void add_frequencies(const void *context, size_t first, size_t end, double *sums) {
    const screening *s = context;
    for (size_t row = first; row < end; row++)
        *sums += s->roles[row] == GS_COUNTED ? s->input.frequencies[row] : 0;
}

gs_status gs_screen_groups(const gs_screen_input *input, gs_peeling *peeling, double *observations,
                           gs_call *call) {
    screening s = {*input, peeling->roles};
    GS_TRY(gs_for_ranges(input->rows, 1, find_traits, &s, call));
    GS_TRY(gs_peel(input->factors, input->factor_count, input->rows, peeling, call));
    *observations = (double)peeling->role_counts[GS_COUNTED];
    return input->frequencies
               ? gs_sum_ranges(input->rows, 1, add_frequencies, &s, 1, observations, call)
               : GS_OK;
}
