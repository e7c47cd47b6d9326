/* What the kernels that know a family share.
 *
 * Options: GS_FAMILY_ROW, the name of its row function, which a multinomial has not; GS_EXTRAS, its
 * parameters after the coefficients; and GS_CUTS, the same if they are cutpoints, else 0. */
#ifndef GS_KERNELS_GLM_FAMILY_H
#define GS_KERNELS_GLM_FAMILY_H

#include "kernels/glm/storage.h"
#include "kernels/math/glm/families.h"

#define SETTINGS GS_SETTINGS(GS_CUTS)

/* The first parameters of each such kernel. Any but x and y may be null. */
#define GLM_DATA                                                                                   \
    global const stored *restrict x, global const real *restrict y,                                \
        global const real *restrict trials, global const real *restrict weights,                   \
        global const real *restrict offset, ulong rows

typedef struct {
    real y, trials, weight, offset;
} row_data;

/* A padding row has no weight. `offset_place` is the row, unless there are several predictors. */
#define LOAD_ROW(row, offset_place)                                                                \
    ((row_data){y[row], trials ? trials[row] : 1, weights ? weights[row] : (real)((row) < rows),   \
                offset ? offset[offset_place] : 0})

#ifdef GS_FAMILY_ROW
/* A macro, as `settings` may be in any address space. */
#if GS_CUTS
#define OWN_SETTING(settings, data, which) (settings)[GS_CLASS_SETTINGS * (uint)(data).y + (which)]
#else
#define OWN_SETTING(settings, data, which) (settings)[(which) % 2]
#endif
#define ROW_TERMS(data, sum, settings)                                                             \
    weighted_terms(data, sum, OWN_SETTING(settings, data, 0), OWN_SETTING(settings, data, 1),      \
                   OWN_SETTING(settings, data, 2))

GS_INLINE gs_row weighted_terms(row_data data, real sum, real setting, real lower, real upper) {
    gs_row_input input = {data.y, data.trials, sum + data.offset, setting, lower, upper};
    gs_row row = GS_FAMILY_ROW(input);
    row.value = gs_times(data.weight, row.value);
    row.score = gs_times(data.weight, row.score);
    row.weight = gs_times(data.weight, row.weight);
    row.expected = gs_times(data.weight, row.expected);
    row.extra_score = gs_times(data.weight, row.extra_score);
    return row;
}

/* Moving both cutpoints is the same as moving eta the other way. */
GS_INLINE real lower_cut_score(gs_row row) {
    return -row.score - row.extra_score;
}
#endif

#endif
